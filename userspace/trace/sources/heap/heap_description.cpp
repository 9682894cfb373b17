// Turns the state of a HeapSource into the heap of a snapshot.
#include <fmt/format.h>

#include <numeric>

#include "base/units.h"
#include "heap/runtimes/go/go.h"
#include "trace/ledger/blind_spots.h"
#include "trace/sources/heap/heap_source.h"

namespace heaptap {

std::string HeapSource::why_untraced() const {
    if (trouble_) return *trouble_;
    if (active()) {
        const auto fault = context_.governor->fault();
        return fault ? "no probe can be placed: " + *fault : "it is waiting for its turn within the host's budget";
    }
    if (const auto spots = probes_.blind_spots(); !probes_.any() && !spots.empty())
        return spots[0].explanation + ' ' + spots[0].next_step;
    return probes_.any() || why_no_allocator_.empty() ? "the trace ended before its probes were in place"
                                                      : why_no_allocator_;
}

std::vector<std::string> HeapSource::notes() const {
    std::vector<std::string> notes;
    if (trouble_) notes.push_back(fmt::format("The heap figures have gaps: {}.", *trouble_));
    // `explain` has the Go heap among its findings, and has no --pages option.
    if (runtime_ == &go::kRuntime && !context_.options.may_explain && !context_.options.pages)
        notes.emplace_back("Only the C heap of this Go program is traced; --pages covers the Go heap too.");
    return notes;
}

std::optional<BlindSpot> HeapSource::blind_spot_of_tables() const {
    constexpr double kMinUnnamedGrowth = 4096;
    if (!windowed()) return std::nullopt;
    std::optional<std::string> reason = subject_.why_no_looks;
    if (ended_ && !tables_) reason = reason.value_or("the trace ended first");
    if (ended_ && tables_) reason.reset();
    if (tables_ && !tables_->holds_samples) reason = "they are of an unknown kind, or swapped out";
    if (reason) {
        return BlindSpot{
            .cause = "unreadable_blocks",
            .explanation = fmt::format("The probes cannot see the frees between their windows, and the allocator's "
                                       "tables could not be read either: {}. Live bytes and growth are too low.",
                                       *reason),
            .next_step = "Trace again with --budget off, which sees every call at a cost, or with --pages."};
    }
    if (!tables_ || tables_->unnamed_growth < std::max(kMinUnnamedGrowth, tables_->named_growth / 3))
        return std::nullopt;
    return BlindSpot{.cause = "untraced_growth",
                     .explanation = fmt::format("The allocator's tables show {}/s of growth in blocks of which no "
                                                "sample was taken, so the probes cannot see its cause.",
                                                format_bytes(tables_->unnamed_growth)),
                     .next_step = "`heaptap explain` shows who holds those blocks."};
}

std::vector<BlindSpot> HeapSource::blind_spots() const {
    std::vector<BlindSpot> spots = probes_.blind_spots();
    if (counters_.lost[LOSS_BLOCK_TABLE_FULL] != 0) {
        spots.push_back({.cause = "lost_calls",
                         .explanation = "The table of live blocks was full, so the live figures are too low.",
                         .next_step = "Raise --max-blocks, or sample."});
    }
    if (counters_.lost[LOSS_VFORK_CHILD] != 0) {
        spots.push_back({.cause = "lost_calls",
                         .explanation = "A child from vfork used this heap, and the probes did not follow it.",
                         .next_step = "Start the program under `heaptap run`, which does."});
    }
    if (const auto spot = blind_spot_of_tables()) spots.push_back(*spot);
    return spots;
}

// All figures except those that are summed over the sites.
Heap HeapSource::totals(Instant time) const {
    const Instant end = std::max(ended_.value_or(time), started_ + Duration(1));
    const Duration length = end - started_;
    const Duration paid_for = end - probes_.first_probed();  // probes cost time even before the first window
    // The allocator that replaces libc's, unless only libc's has been seen to allocate.
    const AllocatorKind kind =
        allocators_used_.empty() ? probes_.allocators().rbegin()->first : *allocators_used_.rbegin();
    const auto allocator = probes_.allocators().find(kind);
    Heap heap{.allocator = allocator != probes_.allocators().end() ? allocator->second.name : "",
              .caveats = {.sampled = counters_.interval != 0, .windowed = windowed()},
              .lost_events = std::accumulate(counters_.lost.begin(), counters_.lost.end(), unplanned_gaps_),
              .traced_since = to_wall_time(started_),
              .trace_id = subject_.trace,
              .traced_seconds = seconds(length),
              .from_start = from_start_,
              .coverage_ratio = std::min(1.0, seconds(covered_ + (end - open_since_.value_or(end))) / seconds(length)),
              .overhead_ratio = seconds(counters_.cost) / seconds(std::max(paid_for, cpu_ - cpu_at_start_)),
              .budget_ratio = context_.options.budget,
              .probe_hits = counters_.hits,
              .recent_peak_bytes = ledger_->recent_peak(end),
              .blind_spots = blind_spots()};
    if (heap.caveats.sampled) heap.sample_bytes = counters_.interval;
    // A window's live blocks are tracked by address, which a spilled event lacks.
    if (windowed()) heap.lost_events += counters_.spilled;
    return heap;
}

void HeapSource::describe(Process& process, Instant time, const StackOf& stack_of) const {
    if (!ledger_) {
        process.untraced_reason = why_untraced();
        return;
    }
    Heap heap = totals(time);
    for (auto& [id, site] : ledger_->sites(heap.caveats.sampled)) {
        const stack_end end = subject_.stacks.stack(id).end;
        if (stack_of) site.stack = stack_of(id);
        site.stack_end = stack_end_name(end);
        site.thread = subject_.stacks.stack(id).thread_name();
        if (end == STACK_LOST) heap.lost_events += site.allocations;
        heap.sites.push_back(std::move(site));
    }
    sum_sites(heap);
    ledger_->withhold_unmeasured(heap);
    if (windowed() && tables_) {
        heap.rounding_bytes = std::llround(tables_->rounding_bytes);
    } else if (counters_.spilled == 0 && rounding_.unknown_blocks == 0) {
        const double share = rounding_.requested > 0 ? static_cast<double>(heap.live_bytes) / rounding_.requested : 1;
        heap.rounding_bytes = std::llround(std::max(0.0, rounding_.added * share));
    }

    if (const auto rss = ended_ ? rss_at_end_ : subject_.rss.movement()) {
        hold_against_rss(heap, process.notes,
                         {.rss = *rss,
                          .highest_live_bytes = ledger_->highest_live_bytes(),
                          .runtime = runtime_ != nullptr ? std::optional<std::string>(runtime_->title) : std::nullopt,
                          .follows_pages = context_.options.pages || subject_.heap_gave_up,
                          .image_ended = process.ended.has_value()});
    }
    heap.caveats.incomplete = heap.lost_events != 0 || !heap.blind_spots.empty();
    if (!stack_of) heap.sites.clear();
    process.heap = std::move(heap);
    process.untraced_reason.reset();
    std::ranges::move(notes(), std::back_inserter(process.notes));
}

}  // namespace heaptap
