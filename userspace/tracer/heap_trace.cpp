#include "tracer/heap_trace.h"

#include <atomic>
#include <numeric>

#include "base/error.h"
#include "process/proc_files.h"
#include "tracer/probe_groups.h"

namespace heaptap {
namespace {

// Inside a window the traps are paid for anyway, so sampling starts dense. It thins as tracked blocks pile up, which
// keeps their number logarithmic in the size of the heap.
constexpr std::uint32_t kFirstInterval = 1024;
constexpr std::size_t kBlocksPerDoubling = 8192;
constexpr std::size_t kMostDoublings = 14;

}  // namespace

HeapTrace::HeapTrace(const TraceContext& context, const TraceTarget& target, StackTable& stacks,
                     TimelineRecorder& timeline, std::optional<TraceId> forked_from)
    : context_(context),
      target_(target),
      slot_(context.programs.slots()[target.slot]),
      stacks_(stacks),
      timeline_(timeline),
      forked_from_(forked_from) {
    slot_.interval = sampling_interval();
}

std::uint32_t HeapTrace::sampling_interval() const {
    if (context_.options.exact) return 0;
    const std::size_t doublings =
        std::min(ledger_ ? ledger_->tracked_blocks() / kBlocksPerDoubling : 0, kMostDoublings);
    return context_.options.sample_bytes.value_or(kFirstInterval << doublings);
}

void HeapTrace::probe(const std::vector<std::shared_ptr<LoadedFile>>& files) {
    if (ended_) return;
    std::vector<std::pair<AllocatorKind, ProbeGroup>> found;
    for (const auto& file : files) {
        if (file->plans().empty() || !probed_.insert(file->module()->id()).second) continue;
        for (const ProbePlan& plan : file->plans()) {
            const std::vector<Probe>& probes = file->probes_of(plan);
            if (probes.empty()) continue;
            found.emplace_back(plan.kind,
                               make_probe_group(file->handle(), plan.kind, probes, target_.slot, probe_count_));
            probe_count_ += probes.size();
            allocators_[plan.kind] = plan.allocator;
            inspector_.add(plan.kind, plan.build, file->module()->path());
        }
    }
    if (found.empty()) return;
    // An allocator that replaces libc's is the busy one, and where probes close in order it should go first.
    std::ranges::stable_sort(found, std::greater(), [](const auto& item) { return item.first; });
    std::vector<ProbeGroup> groups;
    groups.reserve(found.size());
    for (auto& [kind, group] : found) groups.push_back(std::move(group));
    context_.governor->probe({.trace = target_.trace,
                              .pid = target_.pid,
                              .live_thread = target_.live_thread,
                              .slot = &slot_,
                              .forked_from = forked_from_},
                             std::move(groups));
}

// Only the first hold with an allocator to probe counts: if the budget kept the window shut then, the start is missed.
void HeapTrace::claim_start() {
    if (has_probes() && !std::exchange(offered_start_, true)) held_ = ledger_.has_value();
}

void HeapTrace::handle(const Event& event) {
    if (!ledger_ || ended_) return;
    const auto record = event.as<block_event>();
    const TrackedBlock block{.address = record.address, .entry = record.block};
    if (record.header.kind == EVENT_FREE) return ledger_->free(to_instant(record.header.time), block);
    allocators_used_.insert(static_cast<AllocatorKind>(record.block.allocator));
    ledger_->allocate(to_instant(record.header.time), block);
}

void HeapTrace::handle(Instant time, StackId stack, const spill_entry& totals) {
    if (!ledger_ || ended_) return;
    const spill_entry before = std::exchange(spills_seen_[stack], totals);
    ledger_->add_spilled(time, stack,
                         {.allocated_blocks = totals.allocated_blocks - before.allocated_blocks,
                          .allocated_bytes = totals.allocated_bytes - before.allocated_bytes,
                          .freed_blocks = totals.freed_blocks - before.freed_blocks,
                          .freed_bytes = totals.freed_bytes - before.freed_bytes});
}

void HeapTrace::handle(const WindowChange& change) {
    using Kind = WindowChange::Kind;
    if (ended_) return;
    switch (change.kind) {
        case Kind::Opened:
            if (!ledger_) {
                started_ = change.time;
                cpu_at_start_ = cpu_ = read_cpu_time(target_.pid).value_or(Duration{});
                ledger_.emplace(change.time, stacks_, timeline_, context_.options.budget.has_value());
            } else if (ledger_->windowed()) {
                ledger_->extend_gap(change.time, change.gap);
                ledger_->open_window();
            }
            open_since_ = change.time;
            inspection_due_ = true;
            break;
        case Kind::Dropped:
        case Kind::Closed:
            if (!open_since_) break;
            covered_ += change.time - *std::exchange(open_since_, std::nullopt);
            inspection_due_ = true;
            if (change.kind == Kind::Dropped) {
                blind_spells_++;
                trouble_ = "the probes were removed for a while, because heaptap stalled or its keeper was killed";
            }
            // Nobody knows how much of a dropped window was seen, so it stands for nothing but itself.
            if (context_.options.budget)
                ledger_->close_window(change.time, change.kind == Kind::Closed ? change.end : WindowEnd{change.time});
            break;
        case Kind::GapGrew:
            if (ledger_) ledger_->extend_gap(change.time, change.gap);
            break;
        case Kind::GaveUp:
            gave_up_ = true;
            trouble_ =
                "this kernel removes probes too slowly to hold the budget, so heap tracing gave way to page faults "
                "(--pages)";
            finish(change.time);
            break;
        case Kind::Failed:
            if (change.error != ESRCH)
                trouble_ = fmt::format("its probes could not be placed ({})", errno_text(change.error));
            if (change.error != ESRCH && ledger_) blind_spells_++;
            finish(change.time);
            break;
    }
}

void HeapTrace::inspect(Survivors::Scope scope) {
    // After an exec that has not been heard of yet, every block would look freed.
    if (!ledger_ || ended_ || !ledger_->windowed() || !context_.programs.runs(target_.pid, target_.image)) return;
    ProcessMemory memory(target_.live_thread);
    const auto look = [&](const TrackedBlock& block) {
        return inspector_.inspect(memory, static_cast<AllocatorKind>(block.entry.allocator), block.address,
                                  block.entry.size);
    };
    for (const TrackedBlock& dead : ledger_->inspect(look, scope)) {
        const block_key key{.trace = raw(target_.trace), .address = dead.address};
        const auto entry = context_.programs.blocks().get(key);
        if (!entry || entry->born != dead.entry.born) continue;
        context_.programs.erase_block(key);
        std::atomic_ref(slot_.blocks)--;
    }
}

void HeapTrace::inspect_all() { inspect(Survivors::Scope::All); }

void HeapTrace::read_counters() {
    counters_ = slot_;
    cpu_ = std::max(cpu_, read_cpu_time(target_.pid).value_or(cpu_));
}

void HeapTrace::tend(Instant time) {
    if (!ledger_ || ended_) return;
    if (std::exchange(inspection_due_, false)) inspect(Survivors::Scope::Due);
    ledger_->advance(time);
    slot_.interval = sampling_interval();
    read_counters();
}

void HeapTrace::remove_probes() const { context_.governor->remove(target_.trace); }

void HeapTrace::finish(Instant time) {
    if (ended_) return;
    remove_probes();
    if (open_since_) covered_ += time - *std::exchange(open_since_, std::nullopt);
    read_counters();
    ended_ = time;
    if (ledger_) ledger_->finish(time);
    spills_seen_.clear();
}

void HeapTrace::lose_sight(Instant time, std::string reason) {
    if (ended_) return;
    blind_spells_++;
    trouble_ = std::move(reason);
    finish(time);
}

// The one that replaces libc's, unless only libc's has been seen to allocate.
std::string HeapTrace::allocator_name() const {
    return allocators_used_.empty() ? allocators_.rbegin()->second : allocators_.at(*allocators_used_.rbegin());
}

void HeapTrace::describe(Process& process, Instant time, const std::function<Stack(SiteId)>& stack_of) const {
    if (!ledger_) {
        if (trouble_) {
            process.untraced_reason = trouble_;
        } else if (active()) {
            process.untraced_reason = "it is waiting for its turn within the host's budget";
        }
        return;
    }
    if (trouble_) process.notes.push_back(fmt::format("The heap figures have gaps: {}.", *trouble_));
    if (counters_.lost[LOSS_BLOCK_TABLE_FULL] != 0) {
        process.notes.emplace_back(
            "The table of live blocks was full, so the live figures are too low. Raise --max-blocks, or sample.");
    }

    const Instant end = std::max(ended_.value_or(time), started_ + Duration(1));
    const Duration length = end - started_;
    const bool sampled = !context_.options.exact;
    Heap heap{.allocator = allocator_name(),
              .caveats = {.sampled = sampled, .windowed = ledger_->windowed()},
              .lost_events = std::accumulate(std::begin(counters_.lost), std::end(counters_.lost), blind_spells_),
              .traced_since = to_wall_time(started_),
              .trace_id = target_.trace,
              .traced_seconds = seconds(length),
              .from_start = held_,
              .coverage_ratio = std::min(1.0, seconds(covered_ + (end - open_since_.value_or(end))) / seconds(length)),
              .overhead_ratio = seconds(Duration(counters_.cost_ns)) / seconds(std::max(length, cpu_ - cpu_at_start_)),
              .budget_ratio = context_.options.budget,
              .probe_hits = counters_.hits,
              .recent_peak_bytes = ledger_->recent_peak(end)};
    if (sampled) heap.sample_bytes = counters_.interval;
    // A window's live blocks are known by address, which an event that missed the buffer no longer has.
    if (ledger_->windowed()) heap.lost_events += counters_.spilled;
    for (auto& [id, site] : ledger_->sites(sampled)) {
        site.stack = stack_of(id);
        site.stack_end = stack_end_name(stacks_.stack(id).end);
        if (stacks_.stack(id).end == STACK_LOST) heap.lost_events += site.allocations;
        heap.sites.push_back(std::move(site));
    }
    heap.caveats.incomplete = heap.lost_events != 0;
    sum_sites(heap);
    ledger_->withhold_unmeasured(heap);
    process.heap = std::move(heap);
}

}  // namespace heaptap
