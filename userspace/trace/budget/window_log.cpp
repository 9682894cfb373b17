#include "trace/budget/window_log.h"

#include <cmath>

namespace heaptap {
namespace {

// CPU time lags by up to a tick. The floor keeps a short window from looking empty and being scaled up enormously.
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
    while (checkpoints_.front().time < time - HeapLedger::kMaxCohort / 2) checkpoints_.pop_front();
}

// Estimates are divided by a cohort's progress, which is barely longer than the tick by which CPU time lags. So the
// ratio of progress to cost is pooled over several windows.
Progress WindowLog::cohort_length(const Usage& start, const Usage& end) {
    constexpr double kKept = 0.85;
    constexpr double kTickNanoseconds = 4e6;
    const auto cost = static_cast<double>((end.cost - start.cost).count());
    if (cost == 0) return progress_between(start, end);
    pooled_cost_ = kKept * pooled_cost_ + cost;
    pooled_progress_ = kKept * pooled_progress_ + static_cast<double>((end.cpu - start.cpu).count()) - cost;
    const double least = std::max(pooled_cost_ / 50, std::min(pooled_cost_ / 3, kTickNanoseconds));
    return Progress(std::llround(cost * std::max(pooled_progress_, least) / pooled_cost_));
}

// A window closes because the process is busy, so its busy end best predicts the gap that follows.
WindowEnd WindowLog::close(Instant time, const Usage& usage) {
    const Duration recent_cost = usage.cost - checkpoints_.front().usage.cost;
    Checkpoint start = checkpoints_.front();
    for (const Checkpoint& each : checkpoints_) {
        if (usage.cost - each.usage.cost >= recent_cost * 9 / 10) start = each;
    }
    const WindowEnd end{.cohort_start = std::min(start.time, time), .cohort_length = cohort_length(start.usage, usage)};
    edge_ = usage;
    return end;
}

Progress WindowLog::gap_length(const Usage& usage) const { return progress_between(edge_, usage); }

}  // namespace heaptap
