#pragma once

#include <cstdint>

#include "trace/budget/budget.h"
#include "trace/kernel/features.h"

namespace heaptap {

/// What a hit is charged.
struct HitPrices {
    TrapCosts costs;
    bool shares_functions = false;  // other processes have probes on the same functions
};

/// A set of one trace's probes that the governor places, removes and charges together. Thread-safe.
class Switch {
  public:
    virtual ~Switch() = default;

    /// Places the probes that are not in place. It can take seconds, but does not block the other methods. Returns an
    /// errno, or 0.
    virtual int place() = 0;
    /// Removes all probes, including those that a concurrent `place` is adding.
    virtual void remove() = 0;
    /// Hits are recorded while the window is not 0. They are charged in any case.
    virtual void set_window(std::uint32_t number) = 0;
    virtual void start_sampling() {}

    virtual Usage usage() = 0;
    virtual void set_prices(const HitPrices& /*prices*/) {}
    /// Wakes the governor when the cost in `usage` passes this.
    virtual void set_alarm(Duration cost) = 0;
};

}  // namespace heaptap
