#pragma once

#include <memory>
#include <vector>

#include "heap/allocators/heap_layout.h"

namespace heaptap::glibc {

std::vector<std::unique_ptr<HeapLayout>> find_heaps(MemoryReader& memory);

}  // namespace heaptap::glibc
