#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/ids.h"

namespace heaptap {

/// Runs the calls that a traced process can block, such as a read of /proc that needs its mmap lock. Each gets a thread
/// and a deadline, and the caller's lock is released meanwhile. Only `cancel` may be called without holding that lock.
class Errands {
  public:
    // The most errands in flight, with at most one per process. Further ones are refused, and their figures stay empty.
    static constexpr std::size_t kMaxStalled = 32;

    explicit Errands(std::mutex& held, Duration limit = std::chrono::seconds(2)) : held_(held), limit_(limit) {}

    /// Returns whether the job finished. If not, it may keep running, so it must own all that it uses. It is refused
    /// while an earlier errand for the process, or kMaxStalled in all, are stuck.
    bool run(Pid pid, std::function<void()> job);
    /// Only releases the lock, for a job that has its own deadline.
    void run_unlocked(const std::function<void()>& job);
    void cancel();

  private:
    struct Board {
        std::mutex mutex;
        std::condition_variable changed;
        bool cancelled = false;
        std::multiset<Pid> unfinished;
    };

    std::mutex& held_;
    Duration limit_;
    std::shared_ptr<Board> board_ = std::make_shared<Board>();
};

}  // namespace heaptap
