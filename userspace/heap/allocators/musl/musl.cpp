#include "heap/allocators/musl/musl.h"

#include "heap/allocators/musl/heap.h"
#include "heap/allocators/musl/slots.h"
#include "heap/allocators/size_classes.h"

namespace heaptap::musl {
namespace {

// No symbol tells mallocng from the older malloc in a stripped library, but only mallocng contains the table kClasses.
AllocatorBuild read_build(const FileContents& file) {
    if (!file.holds_bytes({reinterpret_cast<const char*>(kClasses.data()), sizeof kClasses})) return {};
    return {.quantum = kUnitBytes, .page_bytes = kPageBytes, .max_class_bytes = kClasses.back() * kUnitBytes};
}

// Approximate: the first few blocks of a class may be put in the next larger class.
std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    const std::uint64_t slot = size + kHeaderBytes;
    if (slot >= build.max_class_bytes) return round_to_pages(slot + kUnitBytes, build.page_bytes);
    const auto units = first_class_for(kClasses, round_up(slot, kUnitBytes) / kUnitBytes);
    return units ? std::optional(*units * kUnitBytes) : std::nullopt;
}

}  // namespace

Allocator describe() {
    return {.name = "musl",
            .is_c_library = true,
            .markers = {"__dls3", "__libc_malloc_impl", "__simple_malloc"},
            .leaves = {"malloc"},
            .read_build = read_build,
            .rounded_size = round_size,
            .find_heaps = find_heaps};
}

}  // namespace heaptap::musl
