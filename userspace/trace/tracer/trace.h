#pragma once

#include <memory>
#include <vector>

#include "heap/looks/looker.h"
#include "trace/sources/sample_source.h"
#include "trace/tracer/snapshot_request.h"

namespace heaptap {

/// The tracing of one image: its sources of samples, and the code and the stacks that they share.
class Trace {
  public:
    /// `parent` is the running trace that the image was forked from, if any.
    Trace(SourceContext& context, TracedImage subject, CodeLibrary& library, const Trace* parent);
    Trace(const Trace&) = delete;
    Trace& operator=(const Trace&) = delete;
    ~Trace() = default;

    [[nodiscard]] const TracedImage& subject() const { return subject_; }
    void note_copied(AllocatorKind allocator) { subject_.copied_allocator = allocator; }
    [[nodiscard]] bool running() const { return code_ != nullptr; }
    /// When the trace stopped counting, if it has. It then waits to be finished.
    [[nodiscard]] std::optional<Instant> stopped() const { return stopped_; }
    [[nodiscard]] bool paused() const;
    [[nodiscard]] bool needs_mapping_records() const;

    // These are for a running trace only.
    ImageCode& code() { return *code_; }
    void handle(const Event& event);
    void handle_window(const WindowChange& change);
    void handle_spill(const Spill& spill);
    void handle_hold(Pid held);
    void follow_thread(Pid thread);
    void refresh_code(Instant time);
    /// Once a round, after the events up to `time`. While `short_of_memory`, it takes on no new stack.
    void tend(Instant time, bool short_of_memory);
    void set_explained(bool explained) { subject_.explained = explained; }
    [[nodiscard]] std::optional<LookWish> look_wish() const;
    [[nodiscard]] std::vector<Witness> witnesses() const;
    void add_useful_hooks(HostHooks hooks) { subject_.useful_hooks |= hooks; }
    /// Returns false if the look may have read the next image, after an exec.
    bool handle_look(const SampledLook& sampled);
    void handle_failed_look(const std::string& reason) { subject_.why_no_looks = reason; }
    void stop_counting();
    void finish(Instant time, SampleSource::Ending ending);

    /// Without `namer` the figures have no sites.
    void describe(Process& process, Instant time, FrameNamer* namer, const AddToTraced& add) const;

  private:
    SourceContext& context_;
    TracedImage subject_;
    NameSources names_;
    std::unique_ptr<ImageCode> code_;
    std::vector<std::unique_ptr<SampleSource>> sources_;
    SizeClassHistory classes_;
    std::optional<Instant> stopped_;
    Instant next_refresh_;
    std::vector<std::string> runtime_notes_;
    bool dropped_stacks_ = false;
};

}  // namespace heaptap
