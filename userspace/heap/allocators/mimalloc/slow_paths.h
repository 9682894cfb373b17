#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::mimalloc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::mimalloc
