#pragma once

#include <string>

#include "daemon/metrics/finding_metrics.h"
#include "daemon/metrics/heap_metrics.h"
#include "daemon/metrics/process_metrics.h"

namespace heaptap {

/// The series of docs/metrics.md, as a function of the snapshots and times that it is given, in order.
class Metrics {
  public:
    explicit Metrics(const MetricLimits& limits, std::vector<std::string> skip_frames = {});

    [[nodiscard]] const MetricLimits& limits() const { return limits_; }
    /// Takes each ended image once, with its final figures.
    void record_ended(const Snapshot& snapshot, Instant time);
    /// Takes every image that `record_ended` has not had yet, and returns what a scrape shows.
    Exposition record_running(const Snapshot& snapshot, Instant time);

  private:
    MetricLimits limits_;
    HeapMetrics heaps_;
    FindingMetrics findings_;
    GroupPeaks exited_;
    GroupPeaks oom_victims_;
    std::uint64_t exits_ = 0;
    std::uint64_t oom_kills_ = 0;
};

}  // namespace heaptap
