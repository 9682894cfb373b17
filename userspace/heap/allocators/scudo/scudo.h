// The scalable allocator of oneTBB, and its proxy library that replaces malloc.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::scudo {

Allocator describe();

}  // namespace heaptap::scudo
