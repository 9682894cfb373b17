#pragma once

#include <deque>

#include "trace/kernel/features.h"

namespace heaptap {

/// What to charge for traps, from the last few measurements.
class Prices {
  public:
    static constexpr std::size_t kMeasurementsKept = 5;

    void add(const TrapCosts& measured);
    [[nodiscard]] const TrapCosts& current() const { return current_; }

  private:
    std::deque<TrapCosts> measurements_;
    TrapCosts current_;
};

}  // namespace heaptap
