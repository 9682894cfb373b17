// heaptap's helpers are its own binary, started under another name.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

/// The helper's end of its socket. Any further descriptors follow it in sequence.
constexpr int kHelperSocket = 3;

/// heaptap's side of one helper. The helper has its own session and all signals blocked, since Ctrl-C and service
/// managers signal whole groups, and it is still needed afterwards. It exits when its socket closes.
class HelperProcess {
  public:
    /// Throws Error whose message is only the cause.
    explicit HelperProcess(std::string_view name, std::span<const int> descriptors = {});
    HelperProcess(const HelperProcess&) = delete;
    HelperProcess& operator=(const HelperProcess&) = delete;
    /// Hangs up without waiting, since a hung file system can block a process past SIGKILL. It is reaped later.
    ~HelperProcess();

    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] Pid pid() const { return pid_; }
    /// Whether its end of the socket is still open.
    [[nodiscard]] bool is_listening() const;

    void hang_up();
    /// Kills the helper and its children.
    void kill() const;
    /// Returns whether it has ended.
    [[nodiscard]] bool await_end(Duration patience) const;

  private:
    Fd socket_;
    Pid pid_{};
};

/// Whether `pid` is a helper of this process that has not been reaped.
bool is_helper(Pid pid);
std::vector<Pid> list_helpers();

/// Makes this process a subreaper: it adopts all orphans among its descendants, not only its helpers'.
void adopt_orphans();
/// Waits briefly to reap the dismissed helpers. Any that remain go to pid 1, which in a debug container is the target,
/// and may never reap them.
void reap_helpers();

/// The first call of a helper's `main`.
void begin_as_helper(std::string_view name);

/// The niceness of work that a traced process waits for, or whose delay adds to its overhead. The kernel may refuse it,
/// which only costs precision.
constexpr int kUrgentNiceness = -10;

/// Gives the calling helper kUrgentNiceness. It must have no other thread yet.
void make_helper_urgent();

}  // namespace heaptap
