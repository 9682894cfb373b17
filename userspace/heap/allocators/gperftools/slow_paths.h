// `FetchFromCentralCache` is the jump out of `malloc` whose target `allocate_full_*` calls too. It is given the size
// class, and throws for `operator new`, so it never gets a return probe. `do_malloc_pages` is the call after the
// comparison with 256 KiB; the minimal library of 2.16 and 2.18 inlines it. Checked in 2.8 to 2.18.
#pragma once

#include "heap/allocators/call_graph.h"

namespace heaptap::gperftools {

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code);

}  // namespace heaptap::gperftools
