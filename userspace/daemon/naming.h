// How long the daemon waits for the names of frames. Those that are late come in a later answer.
#pragma once

#include <algorithm>

#include "trace/frames/frame_namer.h"

namespace heaptap {

/// A scrape may wait for an earlier scrape and for the collector's own round, and must still come within a second.
constexpr Duration kMaxNamingForMetrics = std::chrono::milliseconds(200);
/// For a profile or a snapshot, and so for the last one, which SIGTERM waits for.
constexpr Duration kMaxNamingForSnapshots = std::chrono::seconds(2);

inline NamingOptions naming_until(Instant deadline) {
    return {.time_limit = std::max(deadline - now(), Duration::zero())};
}

}  // namespace heaptap
