#include "heap/allocators/jemalloc/jemalloc.h"

#include "heap/allocators/jemalloc/heap.h"
#include "heap/allocators/jemalloc/options.h"
#include "heap/allocators/jemalloc/slow_paths.h"
#include "heap/allocators/size_classes.h"

namespace heaptap::jemalloc {
namespace {

// The number of small size classes with pages of 4 KiB and a quantum of 16. Each doubling of the page adds four, and a
// quantum of 8 adds three.
constexpr std::int64_t kDefaultBinCount = 36;
constexpr std::int64_t kMaxBinCount = kDefaultBinCount + 19;  // pages of 64 KiB
constexpr std::uint64_t kDefaultPageBytes = 4096;

// What mallctl("arenas.nbins") would return. Even a stripped file has mallctl's tree of names, in which each name is
// followed by its handler. The handler for "nbins" stores a constant.
std::optional<std::int64_t> read_bin_count(const FileContents& file) {
    constexpr std::uint64_t kNameToFunction = 24;  // in ctl_named_node_t
    for (const std::uint64_t name : file.find_pointers_to(file.find_string("nbins"))) {
        const auto function = file.pointer_at(name + kNameToFunction);
        if (!function) continue;
        for (const std::int64_t count : file.constants_in(*function)) {
            if (count >= kDefaultBinCount && count <= kMaxBinCount && (count % 4 == 0 || count % 4 == 3)) return count;
        }
    }
    return std::nullopt;
}

AllocatorBuild read_build(const FileContents& file) {
    const auto bin_count = read_bin_count(file);
    if (!bin_count) return {};
    const std::uint64_t page_bytes = kDefaultPageBytes << (*bin_count - kDefaultBinCount) / 4;
    // This option came with 5.3.1, and is on unless it is turned off.
    const bool rounds_to_pages = file.holds_string("disable_large_size_classes");
    return {.quantum = *bin_count % 4 == 0 ? 16U : 8U,
            .page_bytes = page_bytes,
            .max_class_bytes = rounds_to_pages ? page_bytes * 7 / 2 : UINT64_MAX};
}

std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    if (size > build.max_class_bytes) return round_to_pages(size, build.page_bytes);
    return round_to_quarter_doubling(size, build.quantum);
}

}  // namespace

// Redis added the functions that end in _with_usize to its copy. They do not call the other entry points. The wrappers
// are Redis's and Valkey's.
Allocator describe() {
    using enum Argument;
    return {.name = "jemalloc",
            .prefixes = {"", "je_", "_rjem_", "je_arrow_", "duckdb_je_"},
            .has_any_prefix = true,
            .markers = {"mallctl", "mallocx", "rallocx"},
            .strings = "<jemalloc>: %s: %.*s:%.*s\n|<jemalloc>: Error in atexit()\n|",
            .entry_points = {{allocates(First), {"mallocx", "malloc_with_usize"}},
                             {kFrees, {"sdallocx", "dallocx", "free_with_usize"}},
                             {allocates(Second, First), {"calloc_with_usize"}},
                             {reallocates(First, Second), {"rallocx", "realloc_with_usize"}},
                             {{Operation::Resize, First, Second}, {"xallocx"}}},
            .leaves = {"malloc", "calloc", "mallocx", "malloc_with_usize", "calloc_with_usize"},
            .may_be_inlined = true,
            .wrappers = {{allocates(First),
                          {"zmalloc", "zmalloc_usable", "ztrymalloc", "ztrymalloc_usable", "valkey_malloc"}}},
            .find_slow_paths = find_slow_paths,
            .read_build = read_build,
            .read_setting = read_compiled_options,
            .options_link = path_of_options_link,
            .walks_stacks = profiles,
            .rounded_size = round_size,
            .find_heaps = find_heaps};
}

}  // namespace heaptap::jemalloc
