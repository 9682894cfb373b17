// Brings the graph of a running process up to date. A pointer that is read after the walk may lead to a block that
// the walk never saw, as the head of a growing list always does; and a pointer may move past the scan. So the heaps
// are walked again, and the graph becomes the blocks of the latest walk with the pointers of all readings.
#pragma once

#include "heap/census/graph.h"

namespace heaptap::census {

struct Changes {
    AddressSpace space;
    std::vector<AddressRange> unreadable;
    std::uint64_t moved_pointers = 0;  // that blocks had and have no more
};

/// Reads `pass.memory`, which must be a fresh reader. The totals of `inventory` stay. Throws OverLimit.
Changes read_changes(const Pass& pass, const Layouts& layouts, Inventory& inventory, Graph& graph);

}  // namespace heaptap::census
