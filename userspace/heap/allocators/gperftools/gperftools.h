// The tcmalloc of gperftools. Google's TCMalloc has its name, but neither its symbols nor its free lists.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::gperftools {

Allocator describe();

}  // namespace heaptap::gperftools
