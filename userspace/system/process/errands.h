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
    // And one for each process. Further errands are refused, and their figures are empty.
    static constexpr std::size_t kMaxStalled = 32;

    explicit Errands(std::mutex& held, Duration limit = std::chrono::seconds(2)) : held_(held), limit_(limit) {}

    /// Returns whether the job is done. If not it may run on, so it must own all that it uses. It is refused while an
    /// earlier errand for the process, or kMaxStalled in all, are stuck.
    bool run(Pid pid, std::function<void()> job);
    /// For a job that has a deadline of its own.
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
