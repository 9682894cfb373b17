#include "trace/sources/heap/heap_source.h"

#include <atomic>

#include "base/error.h"

namespace heaptap {
namespace {

// The sampling interval doubles as tracked blocks pile up, which keeps their number logarithmic in the heap's size.
constexpr std::size_t kMaxBlocksTrackedExactly = 65536;
constexpr std::size_t kBlocksPerDoubling = 8192;
constexpr std::size_t kMaxDoublings = 14;
constexpr double kMinBytesOutsideTables = 1 << 20;

}  // namespace

HeapSource::HeapSource(SourceContext& context, TracedImage& subject)
    : context_(context),
      subject_(subject),
      slot_(context.kernel.slots()[subject.slot]),
      probes_(context, subject),
      watch_(context, subject) {
    const bool starts_exact = context.options.exact || context.options.budget;
    slot_.interval = context.options.sample_bytes.value_or(starts_exact ? 0 : kFirstSamplingInterval);
}

void HeapSource::handle_code(const CodeSummary& code) {
    why_no_allocator_ = code.why_no_allocator;
    runtime_ = code.runtime;
    probes_.update(code, from_start_);
}

void HeapSource::handle_hold(Pid held) {
    if (held != subject_.pid) {
        if (open_since_) probes_.lend_to(held);
        return;
    }
    probes_.note_hold();
    // Only the first hold with an allocator to probe counts. If the budget kept the window closed then, the start was
    // missed.
    if (probes_.any() && !std::exchange(offered_start_, true)) from_start_ = ledger_.has_value();
}

void HeapSource::handle_thread_change() {
    if (!active()) return;
    // A perf event ends with its thread. A multi link keeps its breakpoints until any other link on that file closes.
    if (context_.kernel.features().probes == ProbeMechanism::PerfEvent || windowed() || !probes_.are_in_place())
        admit_gap("the thread that its probes followed ended, and they were placed again through another");
    probes_.follow_thread();
}

void HeapSource::admit_gap(std::string reason) {
    unplanned_gaps_++;
    trouble_ = std::move(reason);
}

void HeapSource::count_rounding(const block_entry& block, int sign) {
    const auto kind = static_cast<AllocatorKind>(block.allocator);
    const auto allocator = probes_.allocators().find(kind);
    const auto rounded = allocator == probes_.allocators().end()
                             ? std::nullopt
                             : rounded_size(kind, allocator->second.build, block.size);
    if (!rounded) {
        rounding_.unknown_blocks += sign;
        return;
    }
    const WeightedAmount amount = WeightedAmount::of(block);
    rounding_.requested += sign * amount.bytes;
    rounding_.added += sign * amount.blocks * static_cast<double>(*rounded - block.size);
}

void HeapSource::handle(const Event& event) {
    const auto record = event.as<block_event>();
    const bool frees = record.header.kind == EVENT_FREE;
    const bool is_slow = record.header.kind == EVENT_SLOW_ALLOCATION;
    if (!ledger_ || ended_ || (!frees && !is_slow && record.header.kind != EVENT_ALLOCATION)) return;
    const TrackedBlock block{.address = record.address, .entry = record.block};
    const StackId stack{record.block.stack};
    if (is_slow) {
        if (const auto site = probes_.slow_path().caller_site(stack)) watch_.book().add_from_slow_path(*site, block);
        return;
    }
    const Instant time = to_instant(record.header.time);
    const bool is_tracked = record.block.untracked == 0;
    if (is_tracked && !windowed()) count_rounding(record.block, frees ? -1 : +1);
    if (frees) {
        if (keeps_witnesses()) watch_.book().free(time, block);
        return ledger_->free(time, block);
    }
    if (is_tracked && keeps_witnesses()) watch_.book().allocate(subject_.stacks.site_of(stack), block);
    allocators_used_.insert(static_cast<AllocatorKind>(record.block.allocator));
    ledger_->allocate(time, block);
}

void HeapSource::handle_spill(const Spill& spill) {
    if (!ledger_ || ended_) return;
    const spill_entry before = std::exchange(spills_seen_[spill.stack], spill.totals);
    ledger_->add_spilled(spill.since, spill.time, spill.stack,
                         {.allocated_blocks = spill.totals.allocated_blocks - before.allocated_blocks,
                          .allocated_bytes = spill.totals.allocated_bytes - before.allocated_bytes,
                          .freed_blocks = spill.totals.freed_blocks - before.freed_blocks,
                          .freed_bytes = spill.totals.freed_bytes - before.freed_bytes});
}

void HeapSource::open_window(const WindowChange& change) {
    if (!ledger_) {
        started_ = change.time;
        cpu_at_start_ = cpu_ = context_.proc.cpu_time(subject_.pid).value_or(Duration{});
        ledger_.emplace(change.time, subject_.stacks, subject_.timeline, context_.options.budget.has_value());
    } else if (ledger_->windowed()) {
        ledger_->extend_gap(change.time, change.gap);
        watch_.book().cover_gap(ledger_->gap_factor());
    }
    open_since_ = change.time;
}

void HeapSource::close_window(const WindowChange& change) {
    if (!open_since_) return;
    covered_ += change.time - *std::exchange(open_since_, std::nullopt);
    const bool dropped = change.kind == WindowChange::Kind::Dropped;
    if (dropped) admit_gap("the probes were removed for a while, because heaptap stalled or its keeper was killed");
    if (!context_.options.budget) return;
    // It is unknown how much of a dropped window was seen, so its samples are not scaled up to cover the gap.
    ledger_->close_window(change.time, dropped ? WindowEnd{change.time} : change.end);
    watch_.close_window(change.time);
}

void HeapSource::handle_window(const WindowChange& change) {
    using Kind = WindowChange::Kind;
    if (ended_ || change.id.meter != METER_HEAP) return;
    switch (change.kind) {
        case Kind::Opened:
            return open_window(change);
        case Kind::Dropped:
        case Kind::Closed:
            return close_window(change);
        case Kind::GapGrew:
            if (ledger_) ledger_->extend_gap(change.time, change.gap);
            return;
        case Kind::GaveUp:
            subject_.heap_gave_up = true;
            trouble_ =
                "this kernel removes probes too slowly to hold the budget, so heap tracing gave way to page faults "
                "(--pages)";
            return end(change.time);
        case Kind::Failed:
            if (change.error != ESRCH && change.error != ECANCELED)
                admit_gap(fmt::format("its probes could not be placed ({})", errno_text(change.error)));
            return end(change.time);
    }
}

void HeapSource::list_witnesses(std::vector<Witness>& witnesses) const {
    std::vector<Witness> own = watch_.book().witnesses();
    own.resize(std::min(own.size(), kMaxWitnesses));
    witnesses.insert(witnesses.end(), own.begin(), own.end());
}

void HeapSource::handle_look(const SampledLook& sampled, const SizeClassHistory& classes) {
    if (!ledger_ || ended_) return;
    watch_.handle_look(sampled);
    if (sampled.look.result.depth != census::Depth::Sizes) return;
    ledger_->adopt(sampled.time, classes.estimates(), classes.growth().has_value());

    TableFacts facts{.unnamed_growth = classes.unnamed_growth()};
    facts.named_growth = classes.growth().value_or(0) - facts.unnamed_growth;
    double known_bytes = 0;
    double unknown_bytes = 0;
    for (const auto& [site, estimate] : classes.estimates()) {
        facts.rounding_bytes += estimate.rounding_bytes;
        known_bytes += estimate.live.bytes;
        unknown_bytes += estimate.unknown_bytes;
    }
    facts.holds_samples =
        !sampled.look.result.heaps.empty() && unknown_bytes <= std::max(known_bytes, kMinBytesOutsideTables);
    tables_ = facts;

    if (context_.options.sample_bytes) return;
    const AddressRange aim = classes.sizes_to_aim_at().value_or(AddressRange{});
    std::atomic_ref(slot_.aim_from) = aim.start;
    std::atomic_ref(slot_.aim_below) = aim.end;
}

void HeapSource::adjust_sampling() {
    if (context_.options.exact || context_.options.sample_bytes) return;
    const std::atomic_ref interval(slot_.interval);
    const std::size_t tracked = ledger_->tracked_blocks();
    if (interval == 0 && !windowed() && tracked < kMaxBlocksTrackedExactly && !context_.blocks_are_scarce) {
        blocks_tracked_exactly_ = tracked;
        return;
    }
    blocks_tracked_exactly_ = std::min(blocks_tracked_exactly_, tracked);
    interval =
        kFirstSamplingInterval << std::min((tracked - blocks_tracked_exactly_) / kBlocksPerDoubling, kMaxDoublings);
}

void HeapSource::read_counters() {
    for (std::size_t reason = 0; reason < LOSS_REASONS; reason++)
        counters_.lost.at(reason) = std::atomic_ref(slot_.lost[reason]);
    counters_.hits = std::atomic_ref(slot_.hits);
    counters_.spilled = std::atomic_ref(slot_.spilled);
    // No window bounds this part, so it is stated but not charged.
    const auto lock_hits = static_cast<double>(std::atomic_ref(slot_.lock_hits).load());
    counters_.cost = from_seconds(lock_hits * kLockHitInTraps * std::atomic_ref(slot_.emulated_ns).load() / 1e9);
    for (meter& each : slot_.meters) counters_.cost += Duration(std::atomic_ref(each.cost_ns).load());
    counters_.interval = std::atomic_ref(slot_.interval);
}

void HeapSource::read_cpu_time(Instant time) {
    cpu_ = std::max(cpu_, context_.proc.cpu_time(subject_.pid).value_or(cpu_));
    // The kernel adds up all threads for each reading, and the total need only be right to 1%.
    cpu_time_due_ = time + (time - started_) / 100;
}

void HeapSource::tend(Instant time) {
    if (ended_) return;
    probes_.tend();
    if (!ledger_) return;
    if (windowed()) {
        probes_.slow_path().start();
        watch_.tend(time);
    }
    ledger_->advance(time);
    seemed_to_grow_ = seemed_to_grow_ || (!from_start_ && !windowed() && ledger_->grows());
    adjust_sampling();
    read_counters();
    if (time >= cpu_time_due_) read_cpu_time(time);
}

void HeapSource::end(Instant time) {
    probes_.remove();
    if (open_since_) covered_ += time - *std::exchange(open_since_, std::nullopt);
    read_counters();
    read_cpu_time(time);
    ended_ = time;
    rss_at_end_ = subject_.rss.movement();
    if (ledger_) ledger_->finish(time);
    spills_seen_.clear();
    watch_.book() = {};
}

void HeapSource::finish(Instant time, Ending ending) {
    if (ended_) return;
    if (ending == Ending::EndUnheard) admit_gap("the event of its end was lost");
    end(time);
}

}  // namespace heaptap
