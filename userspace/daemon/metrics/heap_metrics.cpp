#include "daemon/metrics/heap_metrics.h"

#include <algorithm>

#include "callers/callers.h"
#include "trace/frames/frame_namer.h"

namespace heaptap {
namespace {

/// Room for the leaders of the three rankings, and for recent former leaders.
constexpr std::size_t kCountersPerRank = 4;

bool is_being_traced(const Process& process) { return process.state == ProcessState::Running && process.tracing; }

bool names_are_pending(const Process& process) {
    return process.state == ProcessState::Running && std::ranges::count(process.notes, kNamesPendingNote) > 0;
}

/// The caller's frame in the stack that grows most, or else holds most. Null for bytes without a stack.
const Frame* leading_frame(const Snapshot& snapshot, CallerIndex& index, const Caller& caller) {
    const Site& site = largest_site(caller, caller.sum.growth_bytes_per_second > 0.0 ? Metric::Growth : Metric::Live);
    return site.stack.empty() ? nullptr : &snapshot.frame(site.stack[index.caller_position(site)]);
}

}  // namespace

void HeapMetrics::record_ended(const Snapshot& snapshot, Instant time) {
    CallerIndex index(snapshot, skip_frames_);
    for (const Process& process : snapshot.processes) {
        if (process.heap) record(snapshot, process, index, time);
        cursors_.forget(process);
    }
}

void HeapMetrics::record_running(const Snapshot& snapshot, Instant time) {
    cursors_.forget_all_but(snapshot.processes);
    for (auto& [group, heap] : groups_) heap.begin_round();

    std::vector<const Process*> traced;
    for (const Process& process : snapshot.processes) {
        if (process.heap && process.state == ProcessState::Running) traced.push_back(&process);
    }
    std::ranges::stable_sort(traced, std::greater(), [](const Process* process) { return process->heap->live_bytes; });
    CallerIndex index(snapshot, skip_frames_);
    for (const Process* process : traced) record(snapshot, *process, index, time);

    std::erase_if(groups_, [&](const auto& entry) { return entry.second.expired(time, limits_.expiry); });
    promote_leaders(time);
    for (auto& [group, heap] : groups_) heap.end_round(time, limits_.expiry);
    pending_room_ = limits_.pending_functions;
}

void HeapMetrics::record(const Snapshot& snapshot, const Process& process, CallerIndex& index, Instant time) {
    if (cursors_.is_spent(process)) return;
    const Heap& heap = *process.heap;
    AllocatedByFunction allocated;
    LiveByFunction live;
    const bool waits = cursors_.may_wait_for_names(process, names_are_pending(process), time);
    for (const Caller& caller : index.callers(heap)) {
        const std::string function = label_value(caller.name);
        const Frame* frame = leading_frame(snapshot, index, caller);
        LiveShare share{caller.sum.live_bytes, caller.sum.growth_bytes_per_second};
        // A counter's total cannot move to another series, so count these bytes only once the function is named.
        if (waits && frame != nullptr && !frame->function && !cursors_.has_counted(process, function)) {
            live[std::string(kOther)] += share;
            continue;
        }
        if (frame != nullptr && frame->file && frame->line) share.place = {label_value(*frame->file), *frame->line};
        allocated[function] += {caller.sum.allocations, caller.sum.allocated_bytes};
        live[function] += share;
    }
    HeapGroup& group = group_for(process);
    group.add_increases(heap, cursors_.advance(process, allocated), pending_room_, time);
    if (is_being_traced(process)) {
        group.add_running(heap, live);
    } else {
        group.add_ended(heap, time);
    }
}

HeapGroup& HeapMetrics::group_for(const Process& process) {
    const Group group = Group::of(process);
    // Ended traces get only half the groups, so that short commands cannot crowd out a service that starts later.
    const std::size_t room = is_being_traced(process) ? limits_.groups : limits_.groups / 2;
    return groups_[groups_.size() < room || groups_.contains(group) ? group : Group::other()];
}

void HeapMetrics::promote_leaders(Instant time) {
    std::size_t counted = 0;
    for (const auto& [group, heap] : groups_) counted += heap.counted_functions();

    using Ranking = HeapGroup::Ranking;
    for (const Ranking ranking : {Ranking::Growth, Ranking::Live, Ranking::Allocated}) {
        std::vector<HeapGroup::Candidate> leaders;
        for (auto& [group, heap] : groups_) {
            std::ranges::move(heap.leaders(ranking, limits_.functions), std::back_inserter(leaders));
        }
        HeapGroup::keep_largest(leaders, limits_.all_functions);
        for (const HeapGroup::Candidate& leader : leaders) {
            const std::size_t before = leader.group->counted_functions();
            const bool room =
                before < kCountersPerRank * limits_.functions && counted < kCountersPerRank * limits_.all_functions;
            leader.group->promote(leader.function, room, time);
            counted += leader.group->counted_functions() - before;
        }
    }
}

void HeapMetrics::expose(Instant time, Exposition& out) const {
    for (const auto& [group, heap] : groups_) heap.expose(group, time, out);
}

}  // namespace heaptap
