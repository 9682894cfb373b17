#pragma once

#include <poll.h>
#include <sys/eventfd.h>

#include <span>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"

namespace heaptap {

/// A descriptor that one thread makes readable to end another's wait.
class Wakeup {
  public:
    [[nodiscard]] int fd() const { return event_.get(); }
    void ring() const { eventfd_write(event_.get(), 1); }
    void clear() const {
        eventfd_t rings = 0;
        eventfd_read(event_.get(), &rings);
    }

  private:
    Fd event_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

constexpr Duration kForever = std::chrono::hours(24);

/// Waits until one of `descriptors` is readable or hung up, and returns whether one is. Negative ones are ignored.
inline bool wait_readable(const std::vector<int>& descriptors, Duration timeout) {
    std::vector<pollfd> waits;
    waits.reserve(descriptors.size());
    for (const int descriptor : descriptors) waits.push_back({.fd = descriptor, .events = POLLIN});
    constexpr long kPerSecond = Duration::period::den;
    const long nanoseconds = std::max(timeout, Duration::zero()).count();
    const timespec limit{.tv_sec = nanoseconds / kPerSecond, .tv_nsec = nanoseconds % kPerSecond};
    return ppoll(waits.data(), waits.size(), &limit, nullptr) > 0;
}

}  // namespace heaptap
