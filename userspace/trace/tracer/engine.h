#pragma once

#include "trace/sources/heap/mender.h"
#include "trace/tracer/descendant_table.h"
#include "trace/tracer/event_router.h"
#include "trace/tracer/snapshot_request.h"

namespace heaptap {

/// All of the engine's access to the outside world. Tests pass fakes.
struct Machine {
    Kernel& kernel;
    EventSource& events;
    Proc& proc;
    CodeLibrary& library;
    const Clock& clock;
    Uprobes* uprobes = nullptr;  // these three are null without heap tracing
    Governor* governor = nullptr;
    Mender* mender = nullptr;
};

/// Follows images and traces them, a round at a time. Every call needs the state lock, and all but `describe`,
/// `look_wishes` and `kept_traces` must come from one thread. The errands of `proc` release that lock, so a process
/// that stalls an errand blocks no reader.
class Engine {
  public:
    Engine(const TracerConfig& config, const Machine& machine);

    /// Throws Error if a selected process is gone.
    void start();
    enum class Scan : std::uint8_t { IfDue, Now };
    /// Handles everything that has happened up to now, and returns how soon the next round should come.
    Duration round(Scan wanted = Scan::IfDue);
    void stop();

    TraceTable& traces() { return traces_; }
    /// Throws Error if the process is not being followed.
    Image& running_image(Pid pid);
    /// The traces whose figures a snapshot would include.
    std::set<TraceId> kept_traces();
    [[nodiscard]] std::vector<LookWish> look_wishes();
    /// Call while the thread is held, once the probes for its new code are in place.
    void note_hold(Pid thread);

    /// Its stacks are provisional until `namer` has named them.
    Snapshot describe(const SnapshotRequest& request, FrameNamer& namer);
    [[nodiscard]] std::size_t running_images() const { return images_.running().size(); }
    /// Why the last scan failed.
    [[nodiscard]] const std::optional<std::string>& fault() const { return fault_; }

  private:
    std::optional<std::vector<image_status>> scan();
    void follow_moved_code();
    void tidy(Instant time);
    void read_pss();
    [[nodiscard]] Process describe(const Image& image, Instant time, const SnapshotRequest& request,
                                   FrameNamer& namer) const;

    const TracerConfig& config_;
    Machine machine_;
    SourceContext context_;
    TraceTable traces_;
    ImageTable images_;
    DescendantTable descendants_;
    EventRouter router_;
    Instant next_scan_;
    Instant next_tidying_;
    std::optional<std::string> fault_;
};

}  // namespace heaptap
