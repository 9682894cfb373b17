// Reading a process's memory or page map takes its mmap lock. That blocks its own mmap calls, and also any placing or
// removing of a uprobe on a file that it maps, which in turn blocks every fork on the host.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

#include "base/clock.h"

namespace heaptap {

/// The most that is read under one hold of the lock. With more, the process stops spinning for it and goes to sleep.
constexpr std::size_t kMaxBytesUnderLock = 256 << 10;

/// How a reader has used the locks of a process. Times are in nanoseconds.
struct LockUse {
    std::uint64_t brief_time = 0;  // in calls that hold the mmap lock for microseconds
    std::uint64_t clashes = 0;     // those of them that had to sleep for the lock
    std::uint64_t clash_time = 0;
    std::uint64_t long_time = 0;   // in one call that holds it for milliseconds, as reading smaps does
    std::uint64_t other_time = 0;  // under the locks of its sockets, pipes and epoll sets

    LockUse& operator+=(const LockUse& other);
    /// An estimate of how long the process has waited. It is 0 for one that does not change its mappings.
    ///
    /// In a clash, the process must wake the reader, and then waits for its call to end. So each costs it about as long
    /// as that call took. As often, it is the process that finds the lock taken, which the reader cannot see. Clashes
    /// also tell how often it wants the lock, and so how much of a long hold it feels.
    [[nodiscard]] Duration cost() const;
};

/// Times the calls that take a process's locks. Thread-safe.
class LockMeter {
  public:
    /// On a busy host, this gives up the CPU before the call, so that the reader is not preempted under the lock.
    void hold_briefly(const std::function<void()>& call);
    void hold_other(const std::function<void()>& call);
    void add(const LockUse& use);
    /// Returns the use since the last call.
    LockUse take();
    LockUse peek();

  private:
    std::mutex mutex_;
    LockUse use_;
};

}  // namespace heaptap
