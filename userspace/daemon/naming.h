// How long the daemon waits for frames to be symbolised. Names that are late appear in a later response.
#pragma once

#include <algorithm>

#include "trace/frames/frame_namer.h"

namespace heaptap {

/// A scrape may queue behind another scrape and the collector's own round, and must still finish within a second.
constexpr Duration kMaxNamingForMetrics = std::chrono::milliseconds(200);
/// For a profile or a snapshot, including the final snapshot that delays the exit on SIGTERM.
constexpr Duration kMaxNamingForSnapshots = std::chrono::seconds(2);

inline NamingOptions naming_until(Instant deadline) {
    return {.time_limit = std::max(deadline - now(), Duration::zero())};
}

}  // namespace heaptap
