#include "tracer/budget/window_log.h"

namespace heaptap {
namespace {

// CPU time lags by up to a tick, which must not make a short window look empty and its scale enormous.
Progress progress_between(const Usage& before, const Usage& after) {
    const Duration cost = after.cost - before.cost;
    return std::max(after.cpu - before.cpu - cost, cost / 50);
}

}  // namespace

void WindowLog::open(Instant time, const Usage& usage) {
    edge_ = usage;
    checkpoints_ = {{time, usage}};
}

void WindowLog::checkpoint(Instant time, const Usage& usage) {
    checkpoints_.push_back({time, usage});
    while (checkpoints_.front().time < time - HeapLedger::kLongestCohort / 2) checkpoints_.pop_front();
}

// A window closes because the process is busy, so its busy end says most about the gap that follows.
WindowEnd WindowLog::close(Instant time, const Usage& usage) {
    const Duration recent_cost = usage.cost - checkpoints_.front().usage.cost;
    Checkpoint start = checkpoints_.front();
    for (const Checkpoint& each : checkpoints_) {
        if (usage.cost - each.usage.cost >= recent_cost * 9 / 10) start = each;
    }
    const WindowEnd end{.cohort_start = std::min(start.time, time),
                        .cohort_length = progress_between(start.usage, usage),
                        .window_length = progress_between(edge_, usage)};
    edge_ = usage;
    return end;
}

Progress WindowLog::gap_length(const Usage& usage) const { return progress_between(edge_, usage); }

}  // namespace heaptap
