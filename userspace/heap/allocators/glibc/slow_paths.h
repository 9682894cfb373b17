// `_int_malloc` is the one function within two calls of `malloc` that has the message about a corrupted small bin.
// Checked in 2.17 to 2.43.
#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::glibc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::glibc
