#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::gperftools {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::gperftools
