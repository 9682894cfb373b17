// Brings the graph of a running process up to date. A pointer that is read after the walk may lead to a block that the
// walk never saw, as the head of a growing list always does. A pointer may also move into memory that was already
// scanned. So the heaps are walked again, and the graph gets the latest walk's blocks and the pointers of all readings.
#pragma once

#include "heap/census/graph.h"

namespace heaptap::census {

struct Changes {
    AddressSpace space;
    std::vector<AddressRange> unreadable;
    std::uint64_t moved_pointers = 0;  // edges that have disappeared since the previous reading
};

/// Reads `pass.memory`, which must be a fresh reader. Leaves the totals of `inventory` unchanged. Throws OverLimit.
Changes read_changes(const Pass& pass, const Layouts& layouts, Inventory& inventory, Graph& graph);

}  // namespace heaptap::census
