// `_mi_malloc_generic` is the jump out of `malloc` that leads to the message about running out of memory. Checked in
// 2.0.9 to 3.6.
#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::mimalloc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::mimalloc
