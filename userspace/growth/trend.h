// Keeps a bounded record of a level, from which to tell its growth.
#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "base/clock.h"

namespace heaptap {

/// Says when a set of Trends take their readings. It slows down as the trace lengthens, and in the end drops the
/// oldest reading for each new one, so that memory is bounded and growth describes the last quarter of an hour or so.
class TrendClock {
  public:
    static constexpr std::size_t kCapacity = 48;

    TrendClock(Instant start, Duration interval) : next_(start), interval_(interval) {}

    [[nodiscard]] bool due(Instant time) const { return time >= next_; }
    [[nodiscard]] Instant next() const { return next_; }
    /// Call once every Trend has recorded.
    void tick();
    /// Says that the readings after `time` were taken of stale values. Trends bridge them with a straight line.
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
    /// Per second; 0 unless the change is still going on, as `fit_growth` judges.
    /// Empty until there are enough readings to tell.
    [[nodiscard]] std::optional<double> growth(const TrendClock& clock) const;

  private:
    [[nodiscard]] std::vector<float> bridged_readings(const TrendClock& clock) const;

    std::vector<float> readings_;  // empty while all have been 0, as they are for most sites
};

}  // namespace heaptap
