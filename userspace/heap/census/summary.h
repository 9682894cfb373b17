// The parts of a result that need no pointers.
#pragma once

#include "heap/census/address_space.h"
#include "heap/census/graph.h"

namespace heaptap::census {

/// Returns the groups, the witnesses, and all findings other than blocks. `graph` is null at Depth::Sizes.
Result summarise(const Pass& pass, const Inventory& inventory, const AddressSpace& space, const Graph* graph);

/// Sorts the findings, and sums the smallest of each kind if there are too many.
Result bounded(Result result);

}  // namespace heaptap::census
