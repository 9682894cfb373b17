// From readings to verdicts and findings: judge and attribute. docs/architecture.md has the steps.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// The last thing that is read of the running processes that have readings: their cgroups and memory limits.
void read_limits(Snapshot& snapshot);

[[nodiscard]] bool is_recording(const Snapshot& snapshot);

/// Replaces all readings with verdicts and findings, which have facts but no sentences yet. The frames must have their
/// names. It is a pure function, so a recording gives the same answer as the watch did.
void conclude(Snapshot& snapshot, const std::vector<std::string>& skip_frames);

}  // namespace heaptap
