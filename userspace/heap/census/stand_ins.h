// Turns the links into a sample into edges between its vertices.
//
// Most links come from a block that has no vertex. A sampled block stands in for it: the nearest in memory that has the
// same shape, and in the same word a pointer to the same size class. Blocks that look alike and lie together mostly
// have one holder. This gives each holder its share in the mean.
#pragma once

#include "heap/census/sample_scan.h"

namespace heaptap::census {

/// Throws OverLimit.
void add_sample_edges(const Pass& pass, const BlockIndex& blocks, SampleLinks& links, Graph& graph);

}  // namespace heaptap::census
