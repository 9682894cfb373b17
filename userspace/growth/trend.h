// Keeps a bounded history of a value, to estimate its growth.
#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "base/clock.h"

namespace heaptap {

/// Schedules the readings of a set of Trends. The interval doubles as the trace lengthens; at its maximum, each new
/// reading drops the oldest. So memory is bounded, and growth describes the last 25 minutes or so.
class TrendClock {
  public:
    static constexpr std::size_t kCapacity = 48;

    TrendClock(Instant start, Duration interval) : next_(start), interval_(interval) {}

    [[nodiscard]] bool due(Instant time) const { return time >= next_; }
    [[nodiscard]] Instant next() const { return next_; }
    /// Call once every Trend has recorded.
    void tick();
    /// Marks the readings after `time` as stale. Trends interpolate linearly across them.
    void discard_since(Instant time);

  private:
    friend class Trend;
    [[nodiscard]] bool thins() const;

    Instant next_;
    Duration interval_;
    std::size_t readings_ = 0;
    std::bitset<kCapacity> discarded_;
};

class Trend {
  public:
    void record(const TrendClock& clock, double value);
    /// Per second; 0 unless `fit_growth` finds a trend that is still going on. Empty until there are enough readings.
    [[nodiscard]] std::optional<double> growth(const TrendClock& clock) const;

  private:
    [[nodiscard]] std::vector<float> bridged_readings(const TrendClock& clock) const;

    std::vector<float> readings_;  // empty while all have been 0, as they are for most sites
};

}  // namespace heaptap
