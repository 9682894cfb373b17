#pragma once

#include <map>

#include "daemon/metrics/heap_group.h"

namespace heaptap {

class CallerIndex;

/// Sorts heaps into groups, and decides which functions get series of their own.
class HeapMetrics {
  public:
    HeapMetrics(const MetricLimits& limits, std::vector<std::string> skip_frames)
        : limits_(limits),
          skip_frames_(std::move(skip_frames)),
          cursors_(limits.remembered_functions),
          pending_room_(limits.pending_functions) {}

    void record_ended(const Snapshot& snapshot, Instant time);
    void record_running(const Snapshot& snapshot, Instant time);
    void expose(Instant time, Exposition& out) const;

  private:
    void record(const Snapshot& snapshot, const Process& process, CallerIndex& index, Instant time);
    HeapGroup& group_for(const Process& process);
    void promote_leaders(Instant time);

    MetricLimits limits_;
    std::vector<std::string> skip_frames_;
    TraceCursors cursors_;
    std::size_t pending_room_;
    std::map<Group, HeapGroup> groups_;
};

}  // namespace heaptap
