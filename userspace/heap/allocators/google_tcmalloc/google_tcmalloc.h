// Google's TCMalloc, as in Envoy and MongoDB 8.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::google_tcmalloc {

Allocator describe();

}  // namespace heaptap::google_tcmalloc
