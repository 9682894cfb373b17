#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

/// A child that waits for `release` to exec a command. Create it before any thread, signal mask or limit that it should
/// not inherit. If it is never released, it exits silently.
class Launch {
  public:
    /// Throws Error for an unknown user.
    Launch(const std::vector<std::string>& command, const std::optional<std::string>& user);

    [[nodiscard]] Pid pid() const { return pid_; }
    /// Readable once the child has exited.
    [[nodiscard]] int exit_fd() const { return process_.get(); }
    void release();
    /// Once the child has exited: why the command could not be run, if it could not.
    [[nodiscard]] std::optional<std::string> failure() const;

  private:
    Pid pid_{};
    Fd process_;
    Fd channel_;  // carries the release to the child, and an error message back; exec closes the other end
};

}  // namespace heaptap
