#include "base/clock.h"

#include <ctime>

namespace heaptap {

WallTime to_wall_time(Instant instant) { return std::chrono::system_clock::now() - (now() - instant); }

// Assumes that ticks fall on multiples of their period. If a kernel's ticks are offset, every such instant has the same
// lag, which cancels in a difference.
Instant just_after_tick(Instant earliest) {
    constexpr Duration kTimeToHandleIt = std::chrono::microseconds(50);
    timespec resolution{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    const Duration period(resolution.tv_nsec);
    return earliest + (period - (earliest.time_since_epoch() - kTimeToHandleIt) % period) % period;
}

}  // namespace heaptap
