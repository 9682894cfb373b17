#include "heap/allocators/rpmalloc/rpmalloc.h"

#include "heap/allocators/other/other.h"

namespace heaptap::rpmalloc {

// It has no messages, so a stripped copy is not recognised.
Allocator describe() {
    Allocator allocator = other::describe();
    using enum Argument;
    allocator.name = "rpmalloc";
    allocator.prefixes = {"rp"};
    allocator.markers = {"malloc_initialize", "malloc_thread_initialize"};
    allocator.entry_points = {{allocates(First), {"zalloc"}},
                              {allocates(Second), {"aligned_zalloc"}},
                              {allocates(Third, Second), {"aligned_calloc"}},
                              {reallocates(First, Third), {"aligned_realloc"}},
                              {reallocates(First, Third, Second), {"reallocarray"}}};
    return allocator;
}

}  // namespace heaptap::rpmalloc
