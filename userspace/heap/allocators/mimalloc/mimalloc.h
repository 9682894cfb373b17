// mimalloc 1, 2 and 3.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::mimalloc {

Allocator describe();

}  // namespace heaptap::mimalloc
