#pragma once

#include <deque>
#include <functional>
#include <future>
#include <mutex>

#include "base/ids.h"
#include "base/wakeup.h"

namespace heaptap {

/// Runs a job on the thread that is a process's ptracer. Some kernels let only that thread write to the process's code
/// through /proc/PID/mem (CONFIG_PROC_MEM_FORCE_PTRACE). Thread-safe.
class Ptracer {
  public:
    /// Attaches for the length of the job, unless heaptap's holder thread already traces `thread`. The job may outlive
    /// the call, so it must own all that it uses.
    void run(Pid thread, const std::function<void()>& job);

    /// For the holder: readable when it should call `serve`.
    [[nodiscard]] int fd() const { return posted_.fd(); }
    void serve();

  private:
    std::mutex mutex_;
    std::deque<std::packaged_task<void()>> jobs_;
    Wakeup posted_;
};

}  // namespace heaptap
