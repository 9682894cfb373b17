#include "daemon/metrics/trace_cursors.h"

#include <algorithm>

#include "daemon/metrics/exposition.h"

namespace heaptap {
namespace {

constexpr Duration kMaxWaitForNames = std::chrono::minutes(1);

std::uint64_t rise(std::uint64_t before, std::uint64_t after) { return after - std::min(before, after); }

/// Takes up to `wanted` out of `left`.
std::uint64_t draw(std::uint64_t& left, std::uint64_t wanted) {
    const std::uint64_t drawn = std::min(left, wanted);
    left -= drawn;
    return drawn;
}

std::size_t function_key(const std::string& function) { return std::hash<std::string>()(function); }

}  // namespace

TraceCursors::Cursor& TraceCursors::cursor_of(const Process& process) {
    Cursor& cursor = cursors_[process.image_id];
    if (cursor.trace != process.heap->trace_id) {
        functions_ -= cursor.functions.size();
        cursor = {.trace = process.heap->trace_id};
    }
    return cursor;
}

bool TraceCursors::may_wait_for_names(const Process& process, bool pending, Instant time) {
    std::optional<Instant>& since = cursor_of(process).names_pending_since;
    since = pending ? std::optional(since.value_or(time)) : std::nullopt;
    return since && time - *since < kMaxWaitForNames;
}

bool TraceCursors::has_counted(const Process& process, const std::string& function) {
    return cursor_of(process).functions.contains(function_key(function));
}

AllocatedByFunction TraceCursors::advance(const Process& process, const AllocatedByFunction& totals) {
    Cursor& cursor = cursor_of(process);
    Allocated sum;
    for (const auto& [function, total] : totals) sum += total;
    Allocated left{rise(cursor.counted.calls, sum.calls), rise(cursor.counted.bytes, sum.bytes)};
    cursor.counted += left;
    cursor.stopped = !process.tracing;

    const auto earlier = std::exchange(cursor.functions, {});
    functions_ -= earlier.size();
    AllocatedByFunction increases;
    // Serve known functions first: a new one may only be a new name for bytes that are counted already.
    for (const bool known : {true, false}) {
        for (const auto& [function, total] : totals) {
            const auto found = earlier.find(function_key(function));
            if ((found != earlier.end()) != known || functions_ >= max_functions_) continue;
            functions_ += cursor.functions.emplace(function_key(function), total).second ? 1 : 0;
            const Allocated before = known ? found->second : Allocated{};
            const Allocated share{draw(left.calls, rise(before.calls, total.calls)),
                                  draw(left.bytes, rise(before.bytes, total.bytes))};
            if (share != Allocated{}) increases[function] = share;
        }
    }
    if (left != Allocated{}) increases[std::string(kOther)] += left;
    return increases;
}

bool TraceCursors::is_spent(const Process& process) const {
    const auto found = cursors_.find(process.image_id);
    if (found == cursors_.end() || process.tracing) return false;
    const Cursor& cursor = found->second;
    return cursor.stopped && cursor.trace == process.heap->trace_id &&
           cursor.counted.calls >= process.heap->allocations && cursor.counted.bytes >= process.heap->allocated_bytes;
}

void TraceCursors::forget(const Process& process) {
    if (const auto gone = cursors_.extract(process.image_id)) functions_ -= gone.mapped().functions.size();
}

void TraceCursors::forget_all_but(const std::vector<Process>& processes) {
    decltype(cursors_) kept;
    for (const Process& process : processes) kept.insert(cursors_.extract(process.image_id));
    for (const auto& [image, gone] : cursors_) functions_ -= gone.functions.size();
    cursors_ = std::move(kept);
}

}  // namespace heaptap
