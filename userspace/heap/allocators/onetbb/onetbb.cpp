#include "heap/allocators/onetbb/onetbb.h"

#include <array>

#include "heap/allocators/size_classes.h"

namespace heaptap::onetbb {
namespace {

constexpr std::uint64_t kMaxRegularClass = 1024;
// The sizes that fit 9, 6, 4, 3 and 2 times in a slab of 16 KiB. Larger blocks come from a cache whose contents vary.
constexpr std::array<std::uint64_t, 5> kFittedClasses = {1792, 2688, 4032, 5376, 8128};

AllocatorBuild read_build(const FileContents& /*file*/) {
    return {.quantum = 16, .max_class_bytes = kFittedClasses.back()};
}

std::optional<std::uint64_t> round_size(const AllocatorBuild& build, std::uint64_t size) {
    if (size > kMaxRegularClass) return first_class_for(kFittedClasses, size);
    return round_to_quarter_doubling(size, build.quantum);
}

}  // namespace

// The proxy frees and reallocates through the "safer" functions, which also take blocks that are not oneTBB's.
Allocator describe() {
    using enum Argument;
    return {.name = "onetbb",
            .title = "oneTBB",
            .prefixes = {"scalable_", "__TBB_malloc_safer_"},
            .markers = {"malloc", "msize"},
            .proxy_marker = "__TBB_malloc_proxy",
            .strings = "TBBmalloc: huge pages\t|TBB_MALLOC_USE_HUGE_PAGES|",
            .entry_points = {{allocates(First), {"aligned_malloc"}},
                             {kFrees, {"aligned_free"}},
                             {reallocates(First, Second), {"aligned_realloc"}}},
            .read_build = read_build,
            .rounded_size = round_size};
}

}  // namespace heaptap::onetbb
