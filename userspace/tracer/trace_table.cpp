#include "tracer/trace_table.h"

namespace heaptap {

TraceTable::TraceTable(const TraceContext& context, std::uint32_t block_capacity)
    : context_(context), block_capacity_(block_capacity) {
    for (std::uint32_t slot = kSelfTestSlot + 1; slot < context.programs.slots().size(); slot++)
        free_slots_.push_back(slot);
}

Trace* TraceTable::find(TraceId id) {
    const auto found = running_.find(id);
    return found == running_.end() ? nullptr : found->second.trace;
}

void TraceTable::start(Image& image, const Image* parent) {
    const TraceTarget target{.trace = TraceId{++last_id_},
                             .image = image.id,
                             .pid = image.facts.pid,
                             .live_thread = image.live_thread,
                             .slot = free_slots_.front()};
    image.trace = std::make_unique<Trace>(context_, target, image.timeline,
                                          parent != nullptr && parent->traced() ? parent->trace.get() : nullptr);
    free_slots_.pop_front();
    running_[target.trace] = {.trace = image.trace.get()};
}

void TraceTable::finish(Trace& trace, Instant time) {
    trace.stop_counting();
    collect_spills(time);
    trace.finish(time);
    const TraceId id = trace.target().trace;
    const trace_slot& slot = slot_of(trace);
    if (slot.spilled != 0) {
        const auto spills = context_.programs.spills();
        spills.for_each([&](const spill_key& key, const spill_entry&) {
            if (key.trace == raw(id)) spills.erase(key);
        });
    }
    dead_blocks_ += slot.blocks;
    for (std::size_t reason = 0; reason < LOSS_REASONS; reason++) finished_losses_.at(reason) += slot.lost[reason];
    finished_lost_pages_ += slot.lost_pages;
    free_slots_.push_back(trace.target().slot);
    running_.erase(id);
}

void TraceTable::collect_spills(Instant time) {
    bool any = false;
    for (auto& [id, entry] : running_) {
        const std::uint64_t spilled = slot_of(*entry.trace).spilled;
        any |= std::exchange(entry.spilled, spilled) != spilled;
    }
    if (!any) return;
    context_.programs.spills().for_each([&](const spill_key& key, const spill_entry& totals) {
        Trace* trace = find(static_cast<TraceId>(key.trace));
        if (trace != nullptr) trace->heap()->handle(time, StackId{key.stack}, totals);
    });
}

void TraceTable::sweep_blocks() {
    if (running_.empty() || dead_blocks_ <= block_capacity_ / 16) return;
    dead_blocks_ = 0;
    context_.programs.blocks().for_each([&](const block_key& key, const block_entry&) {
        if (!running_.contains(static_cast<TraceId>(key.trace))) context_.programs.erase_block(key);
    });
}

std::vector<LostEvents> TraceTable::losses() const {
    std::array<std::uint64_t, LOSS_REASONS> counts = finished_losses_;
    std::uint64_t pages = finished_lost_pages_;
    for (const auto& [id, entry] : running_) {
        const trace_slot& slot = slot_of(*entry.trace);
        for (std::size_t reason = 0; reason < LOSS_REASONS; reason++) counts.at(reason) += slot.lost[reason];
        pages += slot.lost_pages;
    }
    return {{"buffer_full", counts[LOSS_BUFFER_FULL] + pages},
            {"block_table_full", counts[LOSS_BLOCK_TABLE_FULL]},
            {"thread_table_full", counts[LOSS_THREAD_TABLE_FULL]},
            {"missed_return", counts[LOSS_MISSED_RETURN]},
            {"process_event", context_.programs.lost_image_events()}};
}

}  // namespace heaptap
