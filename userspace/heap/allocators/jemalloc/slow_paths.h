// `malloc_default` is the only jump out of `malloc`. `large_palloc` serves every entry point, and may run inside
// `malloc_default`. It is the target of a jump that passes an alignment of 64, and it compares with the largest class.
// Checked in 5.2.1 to 5.3.1, and Redis 8.
#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::jemalloc {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::jemalloc
