#pragma once

#include <algorithm>

#include "base/clock.h"

namespace heaptap {

/// Limits work to a share of the time, after an initial burst of one second.
class Pacer {
  public:
    explicit Pacer(double share) : share_(share) {}

    void charge(Instant started, Instant ended, Duration work) {
        paid_until_ = std::min(std::max(paid_until_, started) + price(work), ended + price(kBurst) + kMaxRest);
    }
    /// When the next piece of work may start.
    [[nodiscard]] Instant rested() const { return paid_until_ - price(kBurst); }

  private:
    static constexpr Duration kBurst = std::chrono::seconds(1);
    /// One costly answer must not make the next scrapes time out.
    static constexpr Duration kMaxRest = std::chrono::seconds(2);

    /// The wall time in which the share adds up to `work`.
    [[nodiscard]] Duration price(Duration work) const { return from_seconds(seconds(work) / share_); }

    double share_;
    Instant paid_until_;
};

}  // namespace heaptap
