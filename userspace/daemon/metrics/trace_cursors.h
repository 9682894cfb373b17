#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "snapshot/snapshot.h"

namespace heaptap {

struct Allocated {
    std::uint64_t calls = 0;
    Bytes bytes = 0;

    Allocated& operator+=(const Allocated& more) {
        calls += more.calls;
        bytes += more.bytes;
        return *this;
    }
    bool operator==(const Allocated&) const = default;
};

using AllocatedByFunction = std::map<std::string, Allocated>;

/// Turns the running totals of each trace into increases, which counters can add up across exits and restarts.
class TraceCursors {
  public:
    /// What the process's heap has allocated since the last call for its trace. The result sums to the rise in the
    /// heap's totals, even if bytes have moved between functions, as when a stack gets its names late.
    AllocatedByFunction advance(const Process& process, AllocatedByFunction totals);
    /// Whether the process's trace was stopped, and `advance` has seen its final figures.
    [[nodiscard]] bool is_spent(const Process& process) const;

    void forget(const Process& process);
    void forget_all_but(const std::vector<Process>& processes);

  private:
    struct Cursor {
        std::optional<TraceId> trace;
        bool stopped = false;
        Allocated counted;
        AllocatedByFunction functions;
    };

    std::unordered_map<std::optional<ImageId>, Cursor> cursors_;
};

}  // namespace heaptap
