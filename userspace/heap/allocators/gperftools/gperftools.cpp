#include "heap/allocators/gperftools/gperftools.h"

#include "heap/allocators/gperftools/heap.h"
#include "heap/allocators/gperftools/slow_paths.h"
#include "heap/allocators/size_classes.h"

namespace heaptap::gperftools {
namespace {

constexpr std::uint64_t kQuantum = 16;
constexpr std::uint64_t kPageBytes = 8192;
constexpr std::uint64_t kMaxClassBytes = 256 << 10;
constexpr std::string_view kStartsProfiler = "gperftools profiler";

/// The pages that are cut up for blocks of one size.
struct Span {
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;

    bool operator==(const Span&) const = default;
};

// The fewest pages that waste at most an eighth, and hold a quarter of the batch that a thread's cache fetches.
Span span_for(std::uint64_t size) {
    const std::uint64_t batch = std::clamp<std::uint64_t>((64 << 10) / size, 2, 32);
    std::uint64_t bytes = kPageBytes;
    while (bytes % size > bytes / 8 || bytes / size < batch / 4) bytes += kPageBytes;
    return {bytes, bytes / size};
}

// Eight sizes per doubling. Of adjacent sizes with identical spans, only the largest is a class.
std::vector<std::uint64_t> list_classes() {
    std::vector<std::uint64_t> classes{8};
    for (std::uint64_t size = kQuantum; size <= kMaxClassBytes;
         size += std::clamp(std::bit_floor(size) / 8, kQuantum, kPageBytes)) {
        if (span_for(size) == span_for(classes.back())) classes.pop_back();
        classes.push_back(size);
    }
    return classes;
}

// The debugging library puts guards around each block. The minimal one has no profiler.
AllocatorBuild read_build(const FileContents& file) {
    return {.quantum = file.holds_string("TCMALLOC_PAGE_FENCE") ? 0 : kQuantum,
            .page_bytes = kPageBytes,
            .max_class_bytes = kMaxClassBytes,
            .has_unwinder =
                file.holds_string("TCMALLOC_SAMPLE_PARAMETER") || file.holds_string("HEAP_PROFILE_INUSE_INTERVAL")};
}

// A program may start the profiler or the leak checker at any time.
std::optional<std::string> read_setting(const FileContents& file, bool /*holds_allocator*/) {
    const bool starts = file.imports("HeapProfilerStart") || file.imports("_ZN15HeapLeakCheckerC1EPKc");
    return starts ? std::optional(std::string(kStartsProfiler)) : std::nullopt;
}

bool profiles(const AllocatorBuild& build, const ProcessSettings& settings) {
    const bool samples = settings.variable("TCMALLOC_SAMPLE_PARAMETER").find_first_not_of('0') != std::string::npos;
    return build.has_unwinder && (samples || !settings.variable("HEAPPROFILE").empty() ||
                                  !settings.variable("HEAPCHECK").empty() || settings.has_compiled_in(kStartsProfiler));
}

std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    static const std::vector<std::uint64_t> classes = list_classes();
    return size > build.max_class_bytes ? round_to_pages(size, build.page_bytes) : first_class_for(classes, size);
}

}  // namespace

// In new-mode its malloc runs the new-handler too, but catches any exception before it unwinds through a return probe.
Allocator describe() {
    using enum Argument;
    return {.name = "tcmalloc",
            .prefixes = {"tc_"},
            .markers = {"malloc_size", "set_new_mode"},
            .strings = "tcmalloc: allocation failed|Attempt to free invalid pointer|",
            .entry_points = {{allocates(First), {"malloc_skip_new_handler"}},
                             {allocates_or_throws(First),
                              {"new", "newarray", "new_nothrow", "newarray_nothrow", "new_aligned", "newarray_aligned",
                               "new_aligned_nothrow", "newarray_aligned_nothrow"}},
                             {kFrees,
                              {"delete", "deletearray", "delete_sized", "deletearray_sized", "delete_nothrow",
                               "deletearray_nothrow", "delete_aligned", "deletearray_aligned", "delete_sized_aligned",
                               "deletearray_sized_aligned", "delete_aligned_nothrow", "deletearray_aligned_nothrow"}}},
            .leaves = {"malloc", "calloc"},
            .find_slow_paths = find_slow_paths,
            .read_build = read_build,
            .read_setting = read_setting,
            .walks_stacks = profiles,
            .rounded_size = round_size,
            .find_heaps = find_heaps};
}

}  // namespace heaptap::gperftools
