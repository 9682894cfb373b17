#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/wakeup.h"
#include "trace/budget/prices.h"
#include "trace/budget/switch.h"
#include "trace/budget/window_change.h"
#include "trace/budget/window_log.h"
#include "trace/kernel/uprobes.h"

namespace heaptap {

/// Opens and closes the windows of all traces, within the budget if there is one. Thread-safe. It has no thread of its
/// own, and never holds its lock while probes are being placed, so nothing that is slow can delay a closing.
class Governor {
  public:
    /// How long the keeper waits for a heartbeat before it removes the probes that are under a budget.
    static constexpr Duration kPatience = std::chrono::milliseconds(500);

    Governor(Uprobes& uprobes, const Clock& clock, const std::optional<BudgetLimits>& limits, std::uint32_t seed);

    struct Terms {
        double cpu_share = 1;  // the part of one CPU that the process may use
        bool exact = false;    // record every call until that costs too much
    };
    /// The switch's first window opens as soon as the budget allows.
    void add(SwitchId id, std::shared_ptr<Switch> probes, const Terms& terms);
    /// Call when the switch has more probes to place.
    void widen(SwitchId id);
    void remove(SwitchId id);
    void set_growing(TraceId trace, bool growing);
    /// A forked child traps on its parent's breakpoints, uncharged, until a window of either one closes. So this closes
    /// the parent's window, unless the child has one open.
    void note_fork(TraceId parent, std::optional<TraceId> child);

    /// Takes the decisions that are due, and returns the time until the next. Call from one thread only.
    Duration step();
    /// Places the probes of the windows that are opening. On return, all that were due at the call are in place.
    void place_due();

    /// Removes and returns the changes up to `horizon`, in order of time.
    std::deque<WindowChange> take_changes(Instant horizon);
    [[nodiscard]] TrapCosts trap_costs() const;
    /// The error that keeps all windows from opening, if any.
    [[nodiscard]] std::optional<std::string> fault() const;

    // Rung when there is something for `take_changes`, `step` and `place_due` to do.
    [[nodiscard]] const Wakeup& changed() const { return changed_; }
    [[nodiscard]] const Wakeup& step_due() const { return step_due_; }
    [[nodiscard]] const Wakeup& placing_due() const { return placing_due_; }

  private:
    enum class State : std::uint8_t { Closed, Opening, Open };
    struct Entry {
        std::shared_ptr<Switch> probes;
        State state = State::Closed;
        std::uint32_t openings = 0;  // includes those closed before their probes were in place
        std::uint32_t windows = 0;
        WindowLog log;
        Usage usage;
        Instant gap_reported;
    };

    bool observe();
    void decide();
    void send_heartbeat();
    void set_prices(SwitchId id, Entry& entry) const;
    void begin_opening(SwitchId id, Entry& entry);
    void finish_placing(SwitchId id, std::uint32_t opening, Switch& probes, int error);
    void close(SwitchId id, Entry& entry, WindowChange::Kind kind);
    void forget(SwitchId id);
    void announce(WindowChange change);

    Uprobes& uprobes_;
    const Clock& clock_;
    std::mutex placing_;  // taken before `mutex_`
    std::mutex beating_;  // so that the last heartbeat sent has the latest state
    mutable std::mutex mutex_;
    Prices prices_;
    Instant calibrated_;
    std::optional<Budget> budget_;
    std::optional<std::string> fault_;
    std::map<SwitchId, Entry> entries_;
    std::size_t open_windows_ = 0;  // includes those that are opening
    std::deque<SwitchId> to_place_;
    std::deque<WindowChange> changes_;
    Wakeup changed_;
    Wakeup step_due_;
    Wakeup placing_due_;
};

BudgetLimits budget_limits(double ratio, ProbeMechanism mechanism, unsigned cpus);

}  // namespace heaptap
