#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/wakeup.h"
#include "heap/looks/looker.h"
#include "snapshot/snapshot.h"
#include "trace/kernel/features.h"
#include "trace/probes/probe_plan.h"
#include "trace/tracer/config.h"
#include "trace/tracer/snapshot_request.h"

namespace heaptap {

class Ptracer;
class Trace;

struct HostFacts {
    /// Whether a function's result is read by a return probe, rather than by probes on its return instructions.
    [[nodiscard]] bool prefers_return_probes() const { return return_probes_are_safe && !kPrefersReturnInstructions; }
    /// What reading a function's result adds to the trap at its entry.
    [[nodiscard]] Duration return_cost() const {
        if (prefers_return_probes()) return costs.return_trap;
        return kPrefersReturnInstructions ? costs.emulated : costs.stepped;
    }

    KernelFeatures features;
    bool return_probes_are_safe = false;
    TrapCosts costs;
};

/// Follows processes and traces the selected ones. It takes no looks at their heaps: an Investigation does that.
/// Thread-safe. It starts threads, so block signals first. See kLinkKeeperName and kMenderName for what main must do.
class Tracer {
  public:
    /// Returns once the processes that already match have their probes, as far as the budget allows. Throws Error.
    explicit Tracer(TracerConfig config);
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;
    /// Returns once every probe is gone.
    ~Tracer();

    /// Waits until an image begins or ends, `wake` is readable or `timeout` has passed.
    void poll(Duration timeout, const std::vector<int>& wake = {});
    /// Removes all probes permanently, and freezes the heap and page figures. RSS is still followed. After `patience`,
    /// it abandons any read still in progress.
    void stop(Duration patience = kForever);

    /// No traced process can stall this call. Naming frames takes as long as `request` allows.
    Snapshot snapshot(const SnapshotRequest& request = {});
    [[nodiscard]] std::size_t running_images() const;
    /// Why it cannot trace just now, if it cannot. Never waits.
    [[nodiscard]] std::optional<std::string> fault() const;
    /// Only with heap tracing.
    [[nodiscard]] HostFacts host_facts() const;

    /// Traces a followed process, and its later children, with the configured options. Throws Error with the reason.
    void start_trace(Pid pid, std::optional<Duration> explained_for = std::nullopt);
    /// Removes its probes. Its figures stay as they are, until it is traced again from zero.
    void stop_trace(Pid pid);

    /// Each wish's id is a TraceId.
    std::vector<LookWish> look_wishes();
    /// The traces whose figures a snapshot would include.
    std::set<TraceId> kept_traces();
    /// Waits for the job, which is not run if the trace has ended.
    void with_trace(TraceId id, const std::function<void(Trace&)>& job);

    /// Selects a child of heaptap from its next exec on.
    void select_after_exec(Pid child);
    /// Brings the probes of a process up to date while one of its threads is being held still.
    void prepare_held(Pid thread);
    /// The thread that holds processes with ptrace must call `serve` on this.
    Ptracer& ptracer();

  private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace heaptap
