#pragma once

#include <deque>

#include "ledger/heap_ledger.h"
#include "tracer/budget/budget.h"

namespace heaptap {

/// Measures the windows and gaps of one trace in the process's own progress.
class WindowLog {
  public:
    void open(Instant time, const Usage& usage);
    /// Call now and then while open.
    void checkpoint(Instant time, const Usage& usage);
    WindowEnd close(Instant time, const Usage& usage);
    /// While closed.
    [[nodiscard]] Progress gap_length(const Usage& usage) const;

  private:
    struct Checkpoint {
        Instant time;
        Usage usage;
    };

    Usage edge_;  // at the last opening or closing
    std::deque<Checkpoint> checkpoints_;
};

}  // namespace heaptap
