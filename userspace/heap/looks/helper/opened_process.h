#pragma once

#include <memory>

#include "system/process/process_access.h"

namespace heaptap::looks {

/// One program of one process, as the opener holds it. After an exec, or once the pid is reused, /proc describes memory
/// that the walker must not see. Thread-safe.
class OpenedProcess {
  public:
    explicit OpenedProcess(Pid pid);

    [[nodiscard]] Pid pid() const { return pid_; }
    /// The main thread may exit before the others, and then has no address space.
    [[nodiscard]] Pid thread_with_memory() const;
    [[nodiscard]] ProcAccess& access() { return access_; }
    [[nodiscard]] bool is_same_image() const;

  private:
    Pid pid_;
    ProcAccess access_;
    std::optional<std::string> auxiliary_vector_;
};

}  // namespace heaptap::looks
