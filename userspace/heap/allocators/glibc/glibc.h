// The malloc of the GNU C library.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::glibc {

Allocator describe();

}  // namespace heaptap::glibc
