#pragma once

#include <deque>
#include <unordered_map>

#include "tracer/image.h"

namespace heaptap {

/// The running traces: their slots in the kernel, and what they leave behind there.
class TraceTable {
  public:
    TraceTable(const TraceContext& context, std::uint32_t block_capacity);

    [[nodiscard]] bool empty() const { return running_.empty(); }
    [[nodiscard]] bool full() const { return free_slots_.empty(); }
    Trace* find(TraceId id);
    template <typename Visit>
    void for_each(Visit visit) {
        for (auto& [id, entry] : running_) visit(*entry.trace);
    }

    /// There must be room. `parent` is the image that it was forked from, if any.
    void start(Image& image, const Image* parent);
    /// All its events must have been handled.
    void finish(Trace& trace, Instant time);

    /// Hands out the totals of the events that did not fit a perf buffer.
    void collect_spills(Instant time);
    /// Removes the blocks of finished traces, once they are worth a pass over the table.
    void sweep_blocks();
    [[nodiscard]] std::vector<LostEvents> losses() const;

  private:
    struct Entry {
        Trace* trace = nullptr;
        std::uint64_t spilled = 0;
    };

    [[nodiscard]] trace_slot& slot_of(const Trace& trace) const {
        return context_.programs.slots()[trace.target().slot];
    }

    const TraceContext& context_;
    std::uint32_t block_capacity_;
    std::unordered_map<TraceId, Entry> running_;
    std::deque<std::uint32_t> free_slots_;  // reused last, since probes that are still closing point at them
    std::uint32_t last_id_ = 0;
    std::int64_t dead_blocks_ = 0;
    std::array<std::uint64_t, LOSS_REASONS> finished_losses_{};
    std::uint64_t finished_lost_pages_ = 0;
};

}  // namespace heaptap
