#pragma once

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap::jemalloc {

Heaps find_heaps(MemoryReader& memory);

}  // namespace heaptap::jemalloc
