#include "heap/allocators/glibc/glibc.h"

#include <unistd.h>

#include "heap/allocators/glibc/format.h"
#include "heap/allocators/glibc/layout.h"
#include "heap/allocators/glibc/slow_paths.h"
#include "heap/allocators/size_classes.h"

namespace heaptap::glibc {
namespace {

// From 128 KiB a chunk may get a mapping of its own, depending on what was freed before. From 32 MiB it always does.
AllocatorBuild read_build(const FileContents& /*file*/) {
    return {.quantum = 16, .page_bytes = static_cast<std::uint64_t>(getpagesize()), .max_class_bytes = 32 * kMebibyte};
}

std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    const std::uint64_t chunk = chunk_size(size);
    // A mapped chunk has no next chunk whose first word it could use.
    return chunk < build.max_class_bytes ? chunk : round_to_pages(chunk + 8, build.page_bytes);
}

}  // namespace

Allocator describe() {
    return {.name = "glibc",
            .is_c_library = true,
            .markers = {"__libc_mallopt"},  // not __libc_malloc, which other allocators define to replace it
            .strings = "free(): invalid pointer|corrupted double-linked list|realloc(): invalid next size|",
            .leaves = {"malloc", "calloc"},
            .find_slow_paths = find_slow_paths,
            .read_build = read_build,
            .rounded_size = round_size,
            .find_heaps = find_heaps};
}

}  // namespace heaptap::glibc
