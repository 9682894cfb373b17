// Findings in the form of stacks, for the formats that hold only those.
#pragma once

#include "report/views/holder_sites.h"

namespace heaptap {

/// A site for each finding. Its innermost frame says what the memory is, as in `[held: sessions > Session]`; the calls
/// that it comes from follow, where they are known.
HolderSites finding_sites(const Snapshot& snapshot);

/// The processes that have a verdict, without their traces, and only the frames that their findings need.
Snapshot only_explanations(Snapshot snapshot);

}  // namespace heaptap
