#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// The last step before a live snapshot leaves heaptap, once its frames have names: gives the explained processes their
/// cgroup's limit, and their findings a caller and a full summary.
void complete_explanations(Snapshot& snapshot, const std::vector<std::string>& skip_frames);

}  // namespace heaptap
