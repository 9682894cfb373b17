#include "heap/allocators/partition_alloc/partition_alloc.h"

#include "heap/allocators/other/other.h"

namespace heaptap::partition_alloc {

// The strings are two of the names that PartitionAlloc gives to its mappings.
Allocator describe() {
    Allocator allocator = other::describe();
    allocator.name = "partition-alloc";
    allocator.title = "PartitionAlloc";
    allocator.strings = "blink_gc|partition_alloc|";
    return allocator;
}

}  // namespace heaptap::partition_alloc
