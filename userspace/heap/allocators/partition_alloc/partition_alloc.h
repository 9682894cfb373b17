// The scalable allocator of oneTBB, and its proxy library that replaces malloc.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::partition_alloc {

Allocator describe();

}  // namespace heaptap::partition_alloc
