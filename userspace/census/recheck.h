// A second look at the blocks that a pass did not reach. The process keeps running, so a pointer may have moved past
// the scan, or the block may have been freed meanwhile. It needs no graph: any pointer to a suspect clears it.
#pragma once

#include "census/graph.h"

namespace heaptap::census {

/// Reads the heaps and roots anew from `pass.memory`. Returns those of `suspects` that have been freed or changed, or
/// that something other than an unchanged suspect points at; all of them, if any memory could not be read.
FlatArray<BlockId> cleared_suspects(const Pass& pass, const Layouts& layouts, const BlockIndex& blocks,
                                    const Graph& graph, std::span<const BlockId> suspects);

}  // namespace heaptap::census
