#include "heap/allocators/mimalloc/mimalloc.h"

#include "heap/allocators/mimalloc/heap.h"
#include "heap/allocators/mimalloc/slow_paths.h"
#include "heap/allocators/size_classes.h"

namespace heaptap::mimalloc {
namespace {

std::vector<EntryPoints> own_entry_points() {
    using enum Argument;
    return {{allocates(First),
             {"zalloc", "malloc_small", "zalloc_small", "malloc_aligned", "malloc_aligned_at", "zalloc_aligned",
              "zalloc_aligned_at", "umalloc", "umalloc_small", "uzalloc_small", "umalloc_aligned", "uzalloc_aligned"}},
            {kFrees, {"free_size", "free_aligned", "free_size_aligned", "free_small", "ufree"}},
            {allocates(Second, First), {"mallocn", "calloc_aligned", "calloc_aligned_at", "ucalloc"}},
            {allocates(Second),
             {"heap_malloc", "heap_zalloc", "heap_malloc_small", "heap_zalloc_small", "heap_malloc_aligned",
              "heap_malloc_aligned_at", "heap_zalloc_aligned", "heap_zalloc_aligned_at", "theap_malloc", "theap_zalloc",
              "theap_malloc_small", "theap_zalloc_small", "theap_malloc_aligned"}},
            {allocates(Third, Second),
             {"heap_calloc", "heap_mallocn", "heap_calloc_aligned", "heap_calloc_aligned_at", "theap_calloc"}},
            {kCopiesString,
             {"strdup", "strndup", "realpath", "mbsdup", "wcsdup", "heap_strdup", "heap_strndup", "heap_realpath"}},
            {allocates_or_throws(First), {"new", "new_nothrow", "new_aligned", "new_aligned_nothrow"}},
            {allocates_or_throws(Second, First), {"new_n"}},
            {allocates_or_throws(Second), {"heap_alloc_new"}},
            {allocates_or_throws(Third, Second), {"heap_alloc_new_n"}},
            {reallocates(First, Second),
             {"expand", "_expand", "reallocf", "rezalloc", "realloc_aligned", "realloc_aligned_at", "rezalloc_aligned",
              "rezalloc_aligned_at", "urealloc"}},
            {reallocates(First, Third, Second),
             {"reallocn", "reallocarray", "recalloc", "recalloc_aligned", "recalloc_aligned_at", "aligned_recalloc",
              "aligned_offset_recalloc"}},
            {{Operation::Reallocate, First, Second, {}, true}, {"new_realloc"}},
            {{Operation::Reallocate, First, Third, Second, true}, {"new_reallocn"}},
            {reallocates(Second, Third),
             {"heap_realloc", "heap_reallocf", "heap_rezalloc", "heap_realloc_aligned", "heap_realloc_aligned_at",
              "heap_rezalloc_aligned", "heap_rezalloc_aligned_at", "theap_realloc"}},
            {reallocates(Second, Fourth, Third),
             {"heap_reallocn", "heap_recalloc", "heap_recalloc_aligned", "heap_recalloc_aligned_at"}}};
}

// Most builds make these aliases of mimalloc's own functions, but some make them copies.
std::vector<EntryPoints> replaced_entry_points() {
    using enum Argument;
    return {{kCopiesString, {"strdup", "strndup"}},
            {reallocates(First, Second), {"reallocf"}},
            {reallocates(First, Third, Second), {"reallocarray"}},
            {allocates(First), {"__libc_valloc", "__libc_pvalloc"}},
            {allocates(Second), {"__libc_memalign"}}};
}

// Debugging and secure builds pad each block. The versions agree on the classes up to 64 KiB.
AllocatorBuild read_build(const FileContents& file) {
    return {.quantum = file.holds_bytes("buffer overflow in heap block") ? 0U : 16U, .max_class_bytes = 64 << 10};
}

std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    return size <= build.max_class_bytes ? std::optional(round_to_quarter_doubling(size, build.quantum)) : std::nullopt;
}

constexpr std::string_view kInPythonWithGil = "mimalloc in CPython with the GIL";

// CPython contains a copy from 3.13. Only a free-threaded build, which exports _Py_DecRefShared, uses it by default.
std::optional<std::string> read_python_build(const FileContents& file, bool /*holds_allocator*/) {
    if (!file.function_address("PyMem_RawMalloc") || file.function_address("_Py_DecRefShared")) return std::nullopt;
    return std::string(kInPythonWithGil);
}

bool is_unused_by_python(const ProcessSettings& settings) {
    return settings.has_compiled_in(kInPythonWithGil) && !settings.variable("PYTHONMALLOC").starts_with("mimalloc");
}

}  // namespace

Allocator describe() {
    return {.name = "mimalloc",
            .prefixes = {"mi_"},
            .markers = {"malloc", "malloc_aligned", "heap_malloc"},
            .strings = "mimalloc: error: |mimalloc: warning: |",
            .entry_points = own_entry_points(),
            .replacements = replaced_entry_points(),
            .leaves = {"malloc", "calloc", "zalloc", "malloc_small", "heap_malloc", "theap_malloc"},
            .max_small_bytes = 1024,
            .find_slow_paths = find_slow_paths,
            .read_build = read_build,
            .read_setting = read_python_build,
            .is_idle = is_unused_by_python,
            .rounded_size = round_size,
            .find_heaps = find_heaps};
}

}  // namespace heaptap::mimalloc
