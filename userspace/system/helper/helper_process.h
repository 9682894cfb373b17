// heaptap's helpers are its own binary, started under another name.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/clock.h"
#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

/// A helper's end of its socket. Further descriptors that it was given have the numbers that follow.
constexpr int kHelperSocket = 3;

/// heaptap's side of one helper. It has a session of its own and all signals blocked: Ctrl-C and a service manager
/// signal whole groups, and a helper is needed after that. Its cue to end is the end of its socket.
class HelperProcess {
  public:
    /// Throws Error with the bare cause.
    explicit HelperProcess(std::string_view name, std::span<const int> descriptors = {});
    HelperProcess(const HelperProcess&) = delete;
    HelperProcess& operator=(const HelperProcess&) = delete;
    /// Hangs up, and does not wait: a file system can hold a process even past SIGKILL. It is reaped later.
    ~HelperProcess();

    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] Pid pid() const { return pid_; }
    /// Whether its end of the socket is still open.
    [[nodiscard]] bool is_listening() const;

    void hang_up();
    /// With its children.
    void kill() const;
    /// Returns whether it has ended.
    [[nodiscard]] bool await_end(Duration patience) const;

  private:
    Fd socket_;
    Pid pid_{};
};

/// Whether `pid` is a helper of this process that has not been reaped.
bool is_helper(Pid pid);

/// Makes this process the parent of its helpers' orphans, and of any other's among its descendants.
void adopt_orphans();
/// Waits a moment for the helpers that were hung up on. Whatever is left goes to process 1, which in a debug container
/// is the target, and may never reap it.
void reap_helpers();

/// The first call of a helper's `main`.
void begin_as_helper(std::string_view name);

/// Of whatever a traced process waits for, or pays for while it is late. The kernel may refuse it, which only costs
/// precision.
constexpr int kUrgentNiceness = -10;

/// Gives a helper that niceness. It must have no other thread yet.
void make_helper_urgent();

}  // namespace heaptap
