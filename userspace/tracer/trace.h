#pragma once

#include <map>
#include <optional>

#include "tracer/heap_trace.h"

namespace heaptap {

/// The tracing of one image: its heap, its page faults, or both, and the stacks that they share.
class Trace {
  public:
    /// `parent` is the running trace that the image was forked from, if any.
    Trace(const TraceContext& context, const TraceTarget& target, TimelineRecorder& timeline, const Trace* parent);
    Trace(const Trace&) = delete;
    Trace& operator=(const Trace&) = delete;
    ~Trace() = default;

    [[nodiscard]] const TraceTarget& target() const { return target_; }
    [[nodiscard]] bool running() const { return code_.has_value(); }
    [[nodiscard]] std::size_t site_count() const { return stacks_.size(); }
    /// Null without heap tracing.
    HeapTrace* heap() { return heap_ ? &*heap_ : nullptr; }

    void handle(const Event& event);
    void mappings_were_lost() { code_->reread(); }
    /// A trace that sees only windows can do without the records of brief mappings.
    [[nodiscard]] bool needs_mapping_records() const { return !heap_ || !heap_->windowed(); }
    /// Whether no event can come before the next window.
    [[nodiscard]] bool paused() const { return heap_ && heap_->paused() && page_links_.empty(); }
    void mapping_records_stopped() { code_->distrust_map(); }
    /// Once a round, after the events up to `time`. Places the probes that new mappings call for.
    void tend(Instant time);
    /// The kernel's pid filter follows one thread, and that one has ended.
    void follow_thread(Instant time, Pid thread);
    void stop_counting();
    void finish(Instant time);

    void describe(Process& process, Instant time, FrameNamer* namer) const;

  private:
    void link_page_faults();
    void measure_code_sizes(Instant time);
    void explain(const std::vector<std::shared_ptr<LoadedFile>>& files);

    const TraceContext& context_;
    TraceTarget target_;
    TimelineRecorder& timeline_;
    StackTable stacks_;
    NameSources names_;
    std::optional<ProcessCode> code_;
    std::optional<HeapTrace> heap_;

    bool tried_pages_ = false;
    std::vector<Fd> page_links_;
    std::optional<std::map<SiteId, Bytes>> faulted_;
    std::uint64_t lost_pages_ = 0;

    bool counting_ = true;
    bool is_go_ = false;
    std::string why_no_allocator_;
    std::vector<std::string> notes_;
    Instant next_code_measurement_;
};

}  // namespace heaptap
