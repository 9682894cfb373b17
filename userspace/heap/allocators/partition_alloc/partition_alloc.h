// Chromium's PartitionAlloc.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::partition_alloc {

Allocator describe();

}  // namespace heaptap::partition_alloc
