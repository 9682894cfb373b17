#pragma once

#include <optional>

#include "base/clock.h"
#include "inspector/protocol.h"

namespace heaptap {

/// heaptap's side of one opener. Nothing here waits for that process, which a file system may hold even past SIGKILL.
class OpenerProcess {
  public:
    /// Starts the heaptap binary under `name`. Throws Error if it cannot be started.
    explicit OpenerProcess(std::string_view name = kInspectorName);
    OpenerProcess(const OpenerProcess&) = delete;
    OpenerProcess& operator=(const OpenerProcess&) = delete;
    ~OpenerProcess();

    /// Whether `pid` is an opener of this process.
    static bool is_ours(Pid pid);

    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] OpenerStatus status() const;
    /// Of the opener and its parser. It stands still only while both wait.
    [[nodiscard]] Duration cpu_time() const;
    /// Whether a signal or a debugger has stopped either.
    [[nodiscard]] bool is_stopped() const;

    /// Ends it and its parser, as soon as the kernel lets them.
    void kill();
    /// Ends its parser, and leaves it to end by itself when what it waits for answers.
    void hang_up();
    /// Reaps it if so.
    bool ended();

  private:
    Fd socket_;
    Fd status_file_;
    Pid pid_{};
    Fd proc_folder_;
};

}  // namespace heaptap
