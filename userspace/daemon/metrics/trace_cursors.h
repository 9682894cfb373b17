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
    /// Past `max_functions` over all traces, increases go to `[other]`.
    explicit TraceCursors(std::size_t max_functions) : max_functions_(max_functions) {}

    /// What the process's heap has allocated since the last call for its trace. The result sums to the rise in the
    /// sum of `totals`, even if bytes have moved between functions, as when a stack gets better names.
    AllocatedByFunction advance(const Process& process, const AllocatedByFunction& totals);
    /// Whether to keep waiting: names are `pending`, and have been for under a minute.
    bool may_wait_for_names(const Process& process, bool pending, Instant time);
    bool has_counted(const Process& process, const std::string& function);
    /// Whether the process's trace was stopped, and `advance` has seen its final figures.
    [[nodiscard]] bool is_spent(const Process& process) const;

    void forget(const Process& process);
    void forget_all_but(const std::vector<Process>& processes);

  private:
    struct Cursor {
        std::optional<TraceId> trace;
        bool stopped = false;
        Allocated counted;
        std::optional<Instant> names_pending_since;
        std::unordered_map<std::size_t, Allocated> functions;  // by the hash of the name
    };

    Cursor& cursor_of(const Process& process);

    std::size_t max_functions_;
    std::size_t functions_ = 0;
    std::unordered_map<std::optional<ImageId>, Cursor> cursors_;
};

}  // namespace heaptap
