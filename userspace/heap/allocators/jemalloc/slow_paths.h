#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::jemalloc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::jemalloc
