// rpmalloc, recognised only by its symbols.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::rpmalloc {

Allocator describe();

}  // namespace heaptap::rpmalloc
