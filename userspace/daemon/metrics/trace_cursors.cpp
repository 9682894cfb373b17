#include "daemon/metrics/trace_cursors.h"

#include <algorithm>

#include "daemon/metrics/exposition.h"

namespace heaptap {
namespace {

std::uint64_t rise(std::uint64_t before, std::uint64_t after) { return after - std::min(before, after); }

/// Takes up to `wanted` out of `left`.
std::uint64_t draw(std::uint64_t& left, std::uint64_t wanted) {
    const std::uint64_t drawn = std::min(left, wanted);
    left -= drawn;
    return drawn;
}

}  // namespace

AllocatedByFunction TraceCursors::advance(const Process& process, AllocatedByFunction totals) {
    const Heap& heap = *process.heap;
    Cursor& cursor = cursors_[process.image_id];
    if (cursor.trace != heap.trace_id) cursor = {.trace = heap.trace_id};

    Allocated left{rise(cursor.counted.calls, heap.allocations), rise(cursor.counted.bytes, heap.allocated_bytes)};
    cursor.counted += left;
    cursor.stopped = !process.tracing;

    AllocatedByFunction increases;
    for (const auto& [function, total] : totals) {
        const Allocated& before = cursor.functions[function];
        const Allocated share{draw(left.calls, rise(before.calls, total.calls)),
                              draw(left.bytes, rise(before.bytes, total.bytes))};
        if (share != Allocated{}) increases[function] = share;
    }
    if (left != Allocated{}) increases[std::string(kOther)] += left;
    cursor.functions = std::move(totals);
    return increases;
}

bool TraceCursors::is_spent(const Process& process) const {
    const auto found = cursors_.find(process.image_id);
    if (found == cursors_.end() || process.tracing) return false;
    const Cursor& cursor = found->second;
    return cursor.stopped && cursor.trace == process.heap->trace_id &&
           cursor.counted.calls >= process.heap->allocations && cursor.counted.bytes >= process.heap->allocated_bytes;
}

void TraceCursors::forget(const Process& process) { cursors_.erase(process.image_id); }

void TraceCursors::forget_all_but(const std::vector<Process>& processes) {
    decltype(cursors_) kept;
    for (const Process& process : processes) kept.insert(cursors_.extract(process.image_id));
    cursors_ = std::move(kept);
}

}  // namespace heaptap
