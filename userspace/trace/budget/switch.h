#pragma once

#include <cstdint>

#include "trace/budget/budget.h"
#include "trace/kernel/features.h"

namespace heaptap {

/// What a hit is charged.
struct HitPrices {
    TrapCosts costs;
    bool shares_functions = false;  // other processes have probes on them too
};

/// The probes of one trace, as the governor sees them: they go in, come out, and have a cost. Thread-safe.
class Switch {
  public:
    virtual ~Switch() = default;

    /// Places the probes that are not in place. It can take seconds, and nothing else here waits for it.
    /// Returns an errno, or 0.
    virtual int place() = 0;
    /// Also those that `place` is placing meanwhile.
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
