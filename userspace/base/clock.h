#pragma once

#include <chrono>

namespace heaptap {

using Duration = std::chrono::nanoseconds;
/// CLOCK_MONOTONIC, the clock of bpf_ktime_get_ns.
using Instant = std::chrono::steady_clock::time_point;
using WallTime = std::chrono::system_clock::time_point;

inline Instant now() { return std::chrono::steady_clock::now(); }
constexpr double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
constexpr Duration from_seconds(double count) {
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(count));
}

/// Tests override this clock to simulate time.
class Clock {
  public:
    virtual ~Clock() = default;
    [[nodiscard]] virtual Instant now() const { return heaptap::now(); }
};

WallTime to_wall_time(Instant instant);
/// The first instant from `earliest` on that closely follows a tick of the scheduler. Only then is the CPU time of
/// another process up to date.
Instant just_after_tick(Instant earliest);

}  // namespace heaptap
