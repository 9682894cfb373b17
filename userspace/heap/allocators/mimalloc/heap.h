#pragma once

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap::mimalloc {

Heaps find_heaps(MemoryReader& memory);

}  // namespace heaptap::mimalloc
