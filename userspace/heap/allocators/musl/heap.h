#pragma once

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap::musl {

Heaps find_heaps(MemoryReader& memory);

}  // namespace heaptap::musl
