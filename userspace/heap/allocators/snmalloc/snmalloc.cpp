#include "heap/allocators/snmalloc/snmalloc.h"

#include "heap/allocators/other/other.h"

namespace heaptap::snmalloc {

Allocator describe() {
    Allocator allocator = other::describe();
    allocator.name = "snmalloc";
    allocator.strings = "Failed to initialise snmalloc.|";
    return allocator;
}

}  // namespace heaptap::snmalloc
