// Cuts the marked tree of holders into findings.
#pragma once

#include <set>

#include "census/roots.h"
#include "census/tree.h"

namespace heaptap::census {

/// The nodes below roots that are findings of their own. The first look chooses them: a later change would move bytes
/// from one finding to another, which would read as growth.
using Cuts = std::optional<std::set<Key>>;

struct MarkedHeap {
    const Inventory& inventory;
    const Graph& graph;
    const Roots& roots;
    HolderTree& tree;
};

/// Adds the findings of blocks, the holders, the amounts lost and unsettled, and the findings of the witnesses.
void add_block_findings(const Pass& pass, const MarkedHeap& heap, Cuts& cuts, Result& result);

}  // namespace heaptap::census
