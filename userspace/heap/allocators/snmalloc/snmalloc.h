// Microsoft's snmalloc.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::snmalloc {

Allocator describe();

}  // namespace heaptap::snmalloc
