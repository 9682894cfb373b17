#pragma once

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap::gperftools {

Heaps find_heaps(MemoryReader& memory);

}  // namespace heaptap::gperftools
