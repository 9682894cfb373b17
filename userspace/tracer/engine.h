#pragma once

#include <mutex>
#include <optional>

#include "tracer/image_table.h"
#include "tracer/trace_table.h"
#include "tracer/tracer.h"

namespace heaptap {

/// Joins the kernel's events to the images and their traces. Every public member takes the lock.
class Tracer::Engine {
  public:
    explicit Engine(TracerConfig config);

    void poll(Duration timeout, std::vector<int> wake);
    void stop();
    /// Its stacks are provisional until `namer` has named them.
    Snapshot snapshot(const SnapshotRequest& request, FrameNamer& namer);
    std::size_t running_images();
    [[nodiscard]] HostFacts host_facts() const;
    [[nodiscard]] std::optional<std::string> fault() const { return governor_ ? governor_->fault() : std::nullopt; }
    void start_trace(Pid pid);
    void stop_trace(Pid pid);
    void select_after_exec(Pid child);
    void prepare_held(Pid pid);

  private:
    /// Handles everything that has happened up to now.
    void catch_up();
    void stop_needless_mapping_records(Instant time);
    void handle_events(Instant horizon);
    void handle(const Event& event);
    void begin_image(const Event& event);
    void scan();
    void take_statuses(const std::vector<image_status>& statuses, Instant time);
    void end_unheard(Image& image, Instant time);
    void follow_growth(Image& image, Instant time);
    /// Starts a trace if the image should have one.
    void consider(Image& image, const Image* parent);
    void finish_traces(const std::vector<Trace*>& traces);
    Image& running_image(Pid pid);
    [[nodiscard]] bool traces_anything() const { return config_.tracing.heap || config_.tracing.pages; }
    [[nodiscard]] std::string why_untraced(const Image& image) const;
    [[nodiscard]] Process describe(const Image& image, Instant time, const SnapshotRequest& request,
                                   FrameNamer& namer) const;

    std::mutex mutex_;
    TracerConfig config_;
    Programs programs_;
    EventQueue events_;
    std::optional<Governor> governor_;
    FileCache files_;
    TraceContext context_;
    ImageTable images_;
    TraceTable traces_;
    Instant next_scan_;
    Instant next_trim_;
    Instant last_trace_started_;
    bool stopped_ = false;
};

}  // namespace heaptap
