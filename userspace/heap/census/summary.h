// The parts of a result that need no pointers.
#pragma once

#include "heap/census/address_space.h"
#include "heap/census/graph.h"

namespace heaptap::census {

/// Returns the groups, the witnesses, and all findings other than blocks. `graph` has no vertices at Depth::Sizes.
Result summarise(const Pass& pass, const Inventory& inventory, const AddressSpace& space, const Graph& graph);

/// Sorts the findings, and sums the smallest of each kind if there are too many.
void bound_findings(Result& result);

}  // namespace heaptap::census
