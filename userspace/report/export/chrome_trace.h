#pragma once

#include <string>

#include "snapshot/snapshot.h"

namespace heaptap {

/// The timelines as counter events of Chrome's trace format, which Perfetto opens and Tracy imports. Each process ends
/// with its final figures, and an instant event that holds its totals and remarks.
std::string to_chrome_trace(const Snapshot& snapshot);

}  // namespace heaptap
