#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/fd.h"

namespace heaptap {

/// Names for the generated code of one process, from its perf map. Thread-safe.
class JitNames {
  public:
    JitNames(Fd root, int inner_pid) : root_(std::move(root)), inner_pid_(inner_pid) {}

    void want(std::uint64_t address);
    /// Reads the map, if any wanted address has no name yet.
    void refresh();
    /// Reads it a last time, and lets go of the process's root folder, which may keep a container's mounts busy.
    void close();
    [[nodiscard]] std::optional<std::string> name(std::uint64_t address) const;

  private:
    std::mutex reading_;  // held across the read, which `want` must not wait for
    Fd root_;
    int inner_pid_;
    mutable std::mutex mutex_;
    std::map<std::uint64_t, std::optional<std::string>> names_;
};

}  // namespace heaptap
