#pragma once

#include <array>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

/// Counters over time in bounded memory: when the intervals run out, neighbours merge. Each keeps its peak.
class TimelineRecorder {
  public:
    enum Gauge : std::uint8_t { kLiveBytes, kRssBytes, kJitCodeBytes, kLoadedImageBytes, kGauges };

    TimelineRecorder(Instant start, Duration interval, std::size_t capacity);

    /// Raises the bound on the number of intervals, and never lowers it.
    void enlarge(std::size_t capacity) { capacity_ = std::max(capacity_, capacity); }
    /// The gauge keeps this value until it is set again.
    void set(Gauge gauge, Instant time, std::optional<Bytes> value);
    /// A value that the gauge passed through at some point since it was last set.
    void note_peak(Gauge gauge, Instant time, Bytes value);
    void add_allocated(Instant time, double bytes);
    /// For bytes that are only known to have been allocated at some point between two times.
    void spread_allocated(Instant since, Instant time, double bytes);

    [[nodiscard]] Timeline finish(Instant end) const;

  private:
    static constexpr std::int64_t kUnmeasured = -1;
    struct Interval {
        std::array<std::int64_t, kGauges> peaks{kUnmeasured, kUnmeasured, kUnmeasured, kUnmeasured};
        double allocated_bytes = 0;
    };

    Interval& reach(Instant time);

    Instant start_;
    Duration interval_;
    std::size_t capacity_;
    Instant last_interval_end_;
    Interval current_;  // the values in force, which each new interval starts from
    std::vector<Interval> intervals_;
};

}  // namespace heaptap
