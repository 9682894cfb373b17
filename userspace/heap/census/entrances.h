// A long list or a deep tree has one way in, which a sample is unlikely to contain. So where many sampled blocks were
// reached by no root, pointers from the roots and holders are followed through the process's memory, block by block.
// One that leads to several of those blocks is the entrance of all that look like them.
#pragma once

#include "heap/census/sample_scan.h"
#include "heap/census/tree.h"

namespace heaptap::census {

/// Gives the entrances vertices and edges, after a first marking. Returns whether it has found any. Throws OverLimit.
bool add_entrances(const Pass& pass, const RootReadings& readings, const Roots& roots, const HolderTree& tree,
                   SampleLinks& links, BlockIndex& blocks, Graph& graph);

}  // namespace heaptap::census
