#pragma once

#include <deque>

#include "trace/budget/budget.h"
#include "trace/ledger/heap_ledger.h"

namespace heaptap {

/// Measures the windows and gaps of one trace in Progress: the process's CPU time less the probes' cost.
class WindowLog {
  public:
    void open(Instant time, const Usage& usage);
    /// Call periodically while the window is open.
    void checkpoint(Instant time, const Usage& usage);
    WindowEnd close(Instant time, const Usage& usage);
    /// The length of the current gap. Call only while the window is closed.
    [[nodiscard]] Progress gap_length(const Usage& usage) const;

  private:
    struct Checkpoint {
        Instant time;
        Usage usage;
    };

    Progress cohort_length(const Usage& start, const Usage& end);

    // Decaying sums over the recent cohorts, in nanoseconds.
    double pooled_progress_ = 0;
    double pooled_cost_ = 0;
    Usage edge_;  // at the last opening or closing
    std::deque<Checkpoint> checkpoints_;
};

}  // namespace heaptap
