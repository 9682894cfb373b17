#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "frames/frame_namer.h"
#include "kernel/features.h"
#include "snapshot/snapshot.h"
#include "tracer/config.h"

namespace heaptap {

struct SnapshotRequest {
    enum class Images : std::uint8_t {
        All,
        Running,     // and the ended ones that no NewlyEnded snapshot has held yet, if the tracer hands them over
        NewlyEnded,  // each ended image once, with its final figures
    };
    Images images = Images::All;
    std::optional<Pid> pid;  // only the images of this process
    bool timelines = true;
    bool sites = true;  // without, totals are filled but `sites` are empty, and no debug data is read
    NamingOptions naming;
};

struct HostFacts {
    KernelFeatures features;
    bool return_probes_are_safe = false;
    TrapCosts costs;
};

/// Follows processes and traces the selected ones. `run`, `attach`, `maxrss`, `top` and `daemon` are loops around it.
/// One thread calls poll; every other member may be called from any thread meanwhile.
/// It starts threads, so block signals first, and see kLinkKeeperName for what it needs from main.
class Tracer {
  public:
    /// Returns with the probes of the processes that match now in place, as far as the budget allows. Throws Error.
    explicit Tracer(TracerConfig config);
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;
    /// Returns once every probe is gone.
    ~Tracer();

    /// Does one round of work. First waits until there is some, `wake` is readable or `timeout` has passed.
    void poll(Duration timeout, const std::vector<int>& wake = {});
    /// Removes all probes for good, and freezes the heap and page figures. RSS is still followed.
    void stop();

    /// Names are looked up without holding up poll.
    Snapshot snapshot(const SnapshotRequest& request = {});
    [[nodiscard]] std::size_t running_images() const;
    /// Why it cannot trace just now, if it cannot. Never waits.
    [[nodiscard]] std::optional<std::string> fault() const;
    /// Only with heap tracing.
    [[nodiscard]] HostFacts host_facts() const;

    /// Traces a followed process, and its later children, with the configured options. Throws Error with the reason.
    void start_trace(Pid pid);
    /// Removes its probes. Its figures stay as they are, until it is traced again from zero.
    void stop_trace(Pid pid);

    /// Selects a child of heaptap from its next exec on.
    void select_after_exec(Pid child);
    /// Brings the probes of a process that is being held still up to date, so that it is traced from its start.
    void prepare_held(Pid pid);

  private:
    class Engine;
    std::unique_ptr<Engine> engine_;
};

}  // namespace heaptap
