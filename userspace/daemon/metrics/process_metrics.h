#pragma once

#include <map>

#include "daemon/metrics/exposition.h"
#include "daemon/metrics/limits.h"
#include "trace/ledger/recent_peak.h"

namespace heaptap {

/// The RSS of the running processes.
void expose_processes(const Snapshot& snapshot, const MetricLimits& limits, Exposition& out);

/// For each group, the largest value of the last five minutes. Past the cap, the smallest go under `[other]`.
class GroupPeaks {
  public:
    explicit GroupPeaks(std::size_t cap) : cap_(cap) {}

    void note(const Group& group, Instant time, Bytes value);
    void expose(const MetricName& metric, Instant time, Exposition& out) const;

  private:
    std::size_t cap_;
    std::map<Group, RecentPeak> peaks_;
};

}  // namespace heaptap
