// Turns readings into verdicts and findings: steps 2 (judge) and 3 (attribute), after the Recorder's step 1 (measure).
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Reads the cgroups and memory limits of the running processes that have readings. It is the last read of a watch.
void read_limits(Snapshot& snapshot);

[[nodiscard]] bool is_recording(const Snapshot& snapshot);

/// Replaces all readings with verdicts and findings, which have facts but no sentences yet. Frames must be named first.
/// It is a pure function, so replaying a recording gives the same answer as the live run.
void conclude(Snapshot& snapshot, const std::vector<std::string>& skip_frames);

}  // namespace heaptap
