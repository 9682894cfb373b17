#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/clock.h"
#include "trace/kernel/features.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {

struct ProbeTarget {
    Pid pid{};
    Pid thread{};  // the main thread, or after its end another that has the address space
    int file = -1;
};

/// Places and removes uprobes. Thread-safe.
class Uprobes {
  public:
    virtual ~Uprobes() = default;

    [[nodiscard]] virtual bool return_probes_are_safe() const = 0;
    /// Takes about a millisecond. Empty while `check` reports a fault.
    virtual std::optional<TrapCosts> measure_costs() = 0;

    virtual LinkSet new_set() = 0;
    /// Can take seconds. Returns an errno, or 0; EPIPE if every probe is gone, as `check` will say too. After a failure
    /// some links may remain, until the set is unlinked.
    virtual int link(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) = 0;
    /// Keeps linked probes firing after the thread that they were placed through has ended.
    virtual int follow_thread(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) = 0;
    /// Returns at once; the traps stop shortly after.
    virtual void unlink(LinkSet set) = 0;
    /// Makes current and future calls of `link` fail at once.
    virtual void cancel() = 0;

    // Call the rest from one thread only.

    struct Health {
        bool probes_lost = false;          // since the last check
        std::optional<std::string> fault;  // why none can be placed
    };
    /// Also tries to repair a fault.
    virtual Health check() = 0;
    /// Unless the next heartbeat comes within `patience`, every probe is removed. 0 turns that off.
    virtual void heartbeat(Duration patience) = 0;
};

}  // namespace heaptap
