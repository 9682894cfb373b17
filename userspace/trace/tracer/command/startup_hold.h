#pragma once

#include <map>
#include <optional>
#include <thread>

#include "base/signals.h"
#include "base/wakeup.h"
#include "trace/tracer/tracer.h"

namespace heaptap {

/// Holds heaptap's own descendants still until their probes are in place: after fork, after exec, and whenever
/// they map code. It uses ptrace, which the kernel undoes if heaptap dies.
class StartupHold {
  public:
    enum class Reach : std::uint8_t { Descendants, FirstProgram };

    /// `children` must catch SIGCHLD. Throws Error if `child` cannot be held.
    StartupHold(Tracer& tracer, Pid child, Reach reach, const Signals& children);
    StartupHold(const StartupHold&) = delete;
    StartupHold& operator=(const StartupHold&) = delete;
    ~StartupHold() { let_go(); }

    /// Returns the child's wait status, if it has ended and this has reaped it.
    std::optional<int> let_go();

  private:
    /// The dynamic loader at work in one process.
    struct Loading {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        int system_calls = 0;
        bool mapping_code = false;  // the current system call maps code
    };

    void attend(const std::stop_token& stop, const Signals& children);
    void handle_stop(Pid thread, int status);
    void begin_loading(Pid pid);
    void follow_loader(Pid pid);

    Tracer& tracer_;
    Pid child_;
    Reach reach_;
    bool done_ = false;
    std::map<Pid, Loading> loading_;
    std::optional<int> child_status_;
    Wakeup wake_;
    std::jthread thread_;  // the ptracer; when it ends, every process is detached
};

}  // namespace heaptap
