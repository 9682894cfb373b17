// The malloc of musl: mallocng from version 1.2.1, and an older one before.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::musl {

Allocator describe();

}  // namespace heaptap::musl
