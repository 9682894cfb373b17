// A census's tree of holders in the form of stacks, for the views that draw those.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

struct HolderSites {
    /// Those of the snapshot, then one for each holder.
    std::vector<Frame> frames;
    /// For each process. A stack runs from a block's type out to its root, and `live_bytes` excludes its children.
    std::vector<std::vector<Site>> sites;
};

/// Where pointers were not followed, the stacks have one frame: the group.
HolderSites holder_sites(const Snapshot& snapshot);

/// Whether a profile of the snapshot is one of holders: it has a census, and no traced heap.
bool has_only_censuses(const Snapshot& snapshot);

}  // namespace heaptap
