// Any other malloc, a wrapper around one, or a program's own `operator new`.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::other {

Allocator describe();

}  // namespace heaptap::other
