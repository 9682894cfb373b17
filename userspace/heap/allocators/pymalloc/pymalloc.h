#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::pymalloc {

/// CPython's allocator for objects of up to 512 bytes. It has a heap to read, and no entry points to probe.
Allocator describe();

}  // namespace heaptap::pymalloc
