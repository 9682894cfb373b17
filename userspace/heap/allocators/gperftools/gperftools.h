// The tcmalloc of gperftools. Google's TCMalloc shares the name, but neither the symbols nor the free lists.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::gperftools {

Allocator describe();

}  // namespace heaptap::gperftools
