// LLVM's Scudo hardened allocator.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::scudo {

Allocator describe();

}  // namespace heaptap::scudo
