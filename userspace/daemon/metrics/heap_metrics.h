#pragma once

#include <map>

#include "daemon/metrics/heap_group.h"

namespace heaptap {

class CallerIndex;

/// Sorts heaps into groups, and decides which functions get series of their own.
class HeapMetrics {
  public:
    explicit HeapMetrics(const MetricLimits& limits) : limits_(limits) {}

    void record_ended(const Snapshot& snapshot, Instant time);
    void record_running(const Snapshot& snapshot, Instant time);
    void expose(Instant time, Exposition& out) const;

  private:
    void record(const Process& process, CallerIndex& index, Instant time);
    HeapGroup& group_for(const Process& process);
    void promote_leaders(Instant time);

    MetricLimits limits_;
    TraceCursors cursors_;
    std::map<Group, HeapGroup> groups_;
};

}  // namespace heaptap
