#pragma once

#include <array>
#include <deque>
#include <map>

#include "trace/tracer/config.h"
#include "trace/tracer/image.h"
#include "trace/tracer/trace_policy.h"

namespace heaptap {

/// The running traces. It starts and stops them as the policy says, and cleans up after them in the kernel.
class TraceTable final : public ImageObserver {
  public:
    TraceTable(const TracerConfig& config, SourceContext& context, CodeLibrary& library, EventSource& events);

    void began(Image& image, const Image* origin) override;
    void scanned(Image& image, Instant time) override;
    void ended(Image& image, bool heard) override;
    void dropped(const Image& image) override { policy_.forget(image.id); }

    /// Throws Error with the reason.
    void request(Image& image, std::optional<Duration> explained_for = std::nullopt);
    void decline(Image& image);
    /// Stops all tracing permanently. The traces finish in the next round.
    void stop_all();

    Trace* find(TraceId id);
    template <typename Visit>
    void for_each(Visit visit) {
        for (auto& [id, entry] : running_) visit(*entry.trace);
    }

    /// Once a round, after the events up to `time`.
    void tend(Instant time);
    /// Call periodically. While `short_of_memory`, no trace starts, and none takes on a new stack.
    void tidy(Instant time, bool short_of_memory);
    /// How soon the next round should come.
    [[nodiscard]] Duration patience(Instant time) const;

    [[nodiscard]] std::string why_untraced(const Image& image) const;
    [[nodiscard]] std::vector<LostEvents> losses() const;

  private:
    struct Entry {
        Trace* trace = nullptr;
        std::uint64_t spilled = 0;
        std::optional<TraceId> forked_from;  // until its first round
    };

    [[nodiscard]] trace_slot& slot_of(const Trace& trace) const {
        return context_.kernel.slots()[trace.subject().slot];
    }
    [[nodiscard]] std::string obstacle(const Image& image) const;
    /// `parent` is the trace that the image was forked from, if any.
    void reconcile(Image& image, const Trace* parent);
    void start(Image& image, const Trace* parent);
    /// All its events must have been handled.
    void finish(Trace& trace, Instant time, SampleSource::Ending ending);
    void collect_spills(Instant time);

    SourceContext& context_;
    CodeLibrary& library_;
    EventSource& events_;
    TracePolicy policy_;
    std::map<TraceId, Entry> running_;
    std::deque<std::uint32_t> free_slots_;  // FIFO, since probes that are still closing refer to a freed slot
    std::uint32_t last_id_ = 0;
    Instant last_started_;
    Instant last_round_;
    bool stopped_ = false;
    bool short_of_memory_ = false;
    std::int64_t dead_blocks_ = 0;
    std::array<std::uint64_t, LOSS_REASONS> finished_losses_{};
    std::uint64_t finished_lost_pages_ = 0;
};

}  // namespace heaptap
