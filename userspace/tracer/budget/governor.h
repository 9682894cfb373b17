#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "inspector/file_handle.h"
#include "kernel/alarms.h"
#include "kernel/link_keeper.h"
#include "kernel/self_test.h"
#include "tracer/budget/prices.h"
#include "tracer/budget/window_log.h"

namespace heaptap {

/// The probes of one allocator in one file.
struct ProbeGroup {
    SharedHandle file;
    std::vector<ProbeSite> sites;
};

struct WindowChange {
    enum class Kind : std::uint8_t {
        Opened,
        Closed,
        GapGrew,
        Dropped,  // the keeper closed the window at some unknown time
        GaveUp,   // this kernel cannot hold the budget
        Failed,
    };
    TraceId trace{};
    Instant time;
    Kind kind = Kind::Opened;
    WindowEnd end;   // of Closed
    Progress gap{};  // of Opened and GapGrew
    int error = 0;   // of Failed
};

/// Places and removes all uprobes, within the budget if there is one. It has a thread of its own, so that nothing else
/// that heaptap does can delay a closing. Thread-safe.
class Governor {
  public:
    /// How long the keeper waits for a sign of life before it removes the probes that are under a budget.
    static constexpr Duration kPatience = std::chrono::milliseconds(500);

    Governor(const Programs& programs, std::optional<double> budget);
    Governor(const Governor&) = delete;
    Governor& operator=(const Governor&) = delete;
    ~Governor();

    [[nodiscard]] bool return_probes_are_safe() const { return return_probes_are_safe_; }
    [[nodiscard]] TrapCosts trap_costs() const;

    [[nodiscard]] std::optional<std::string> fault() const;

    struct Target {
        TraceId trace{};
        Pid pid{};
        Pid live_thread{};
        trace_slot* slot = nullptr;
        std::optional<TraceId> forked_from;  // whose breakpoints it has inherited
    };
    /// Adds to the probes of a trace. They are in place on return, if its window is or can be open.
    void probe(const Target& target, std::vector<ProbeGroup> groups);
    void remove(TraceId trace);
    void set_growing(TraceId trace, bool growing);

    /// In order of time.
    std::deque<WindowChange> take_changes(Instant horizon);
    /// Readable when a window has opened or closed.
    [[nodiscard]] int changes_fd() const { return changed_.fd(); }

  private:
    struct Entry {
        Target target;
        std::vector<ProbeGroup> groups;
        std::uint32_t windows = 0;
        bool open = false;
        WindowLog log;
        Usage usage;
        Instant gap_reported;
    };

    void govern(const std::stop_token& stop);
    [[nodiscard]] Duration time_to_next_step() const;
    void step();
    void replace_keeper();
    void calibrate();
    void set_prices(Entry& entry) const;
    static void read_usage(Entry& entry);
    bool link(Entry& entry, std::span<const ProbeGroup> groups);
    void open(Entry& entry);
    void close(Entry& entry, WindowChange::Kind kind);
    void forget(TraceId trace);

    const Programs& programs_;
    mutable std::mutex mutex_;
    std::optional<LinkKeeper> keeper_;
    bool return_probes_are_safe_ = false;
    Prices prices_;
    Instant calibrated_;
    std::optional<Budget> budget_;
    std::map<TraceId, Entry> entries_;
    std::size_t open_windows_ = 0;
    std::deque<WindowChange> changes_;
    Alarms alarms_;
    Wakeup changed_;
    Wakeup wake_;
    std::jthread thread_;
};

}  // namespace heaptap
