#pragma once

#include "allocators/call_graph.h"

namespace heaptap::mimalloc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::mimalloc
