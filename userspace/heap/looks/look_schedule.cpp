#include "heap/looks/look_schedule.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using census::Depth;

constexpr Duration kMinLookInterval = 400ms;
constexpr Duration kMaxLookInterval = 30s;
constexpr Duration kFirstAnswer = 30s;
// With what it may save, this comes to half of the budget over a watch. The probes keep to the other half.
constexpr double kShareOfBudget = 0.4;
constexpr int kSavingsInWatch = 4;
constexpr int kQuickLooksInFullOne = 5;
constexpr double kLeastStretch = 1.2;  // leaves room for a quick look between two full ones
// Two full looks must fit into the longest watch, with the quick ones that a verdict needs.
constexpr Duration kMaxPausesOfFullLook = 45s;

/// For one kind of look.
struct Pace {
    double share_of_cpu;
    double share_of_income;
    int least_in_watch;
    int pauses;      // between two looks, at least
    double stretch;  // from one start to the next, at least, in lengths of a look
};
constexpr Pace kQuickPace{0.018, 0.25, 4, 1, 1.5};
constexpr Pace kFullPace{0.027, 0.75, 2, 4, 2.5};
// Without full looks there are no counters between the looks either, and a fit needs nine readings.
constexpr Pace kOnlyQuickPace{0.045, 1, 10, 1, 1.5};

Duration times(Duration time, double factor) { return from_seconds(seconds(time) * factor); }

}  // namespace

Duration jittered(Duration pause, std::minstd_rand& random) {
    return times(pause, std::uniform_real_distribution(0.7, 1.3)(random));
}

LookSchedule::LookSchedule(const Terms& terms, Depth deepest, Instant start)
    : start_(start),
      watch_(terms.watch),
      deepest_(deepest),
      paid_until_(start - watch_ / kSavingsInWatch),
      quick_{start},
      full_{start},
      random_(start.time_since_epoch().count()) {
    if (terms.budget) income_ = *terms.budget * kShareOfBudget;
}

Duration LookSchedule::pause_at(Instant time) {
    constexpr int kLooksInAge = 200;
    return jittered(std::clamp((time - start_) / kLooksInAge, kMinLookInterval, kMaxLookInterval), random_);
}

void LookSchedule::note(Depth depth, const Effort& effort, std::size_t peers) {
    Kind& kind = depth == Depth::Sizes ? quick_ : full_;
    kind.last = effort;
    const bool is_alone = deepest_ == Depth::Sizes || budget_for_full_looks();
    const Pace& pace = depth != Depth::Sizes ? kFullPace : is_alone ? kOnlyQuickPace : kQuickPace;
    // The first look also reads the program's files.
    const double cpu_factor = static_cast<double>(peers) / pace.share_of_cpu / (kind.taken == 0 ? 4 : 1);
    // Someone may be reading a long watch as it goes, so it starts like a short one.
    const Duration needed = times(std::max(std::min(watch_, kFirstAnswer), effort.start - start_) / pace.least_in_watch,
                                  std::uniform_real_distribution(1.0, 1.15)(random_));
    Duration interval = std::max({std::min(times(effort.cpu, cpu_factor), needed), pace.pauses * pause_at(effort.start),
                                  times(effort.time, pace.stretch)});
    // The answer waits for the second full look, so a slow one should end with the watch.
    if (depth != Depth::Sizes && kind.taken == 0) {
        const Duration until_latest = start_ + watch_ - effort.time - effort.start;
        interval = std::min(interval, std::max(until_latest, times(effort.time, kLeastStretch)));
    }
    if (income_) {
        interval = std::max(interval, times(effort.cost, 1 / (*income_ * pace.share_of_income)));
        paid_until_ = std::max(paid_until_, effort.start - watch_ / kSavingsInWatch) + times(effort.cost, 1 / *income_);
    }
    kind.due = effort.start + interval;
    kind.taken++;
    // A full look begins with a quick one.
    if (depth != Depth::Sizes && quick_.last) {
        quick_.due += effort.start - quick_.last->start;
        quick_.last->start = effort.start;
    }
}

Instant LookSchedule::affordable_at(const Kind& kind) const {
    if (!income_ || !kind.last) return start_;
    return paid_until_ + std::min(times(kind.last->cost, 1 / *income_), watch_ / kSavingsInWatch);
}

std::optional<double> LookSchedule::budget_for_full_looks() const {
    if (!income_ || !quick_.last || full_.taken != 0) return std::nullopt;
    const double income = kQuickLooksInFullOne * seconds(quick_.last->cost) / seconds(kMaxPausesOfFullLook);
    return income > *income_ ? std::optional(income / kShareOfBudget) : std::nullopt;
}

Instant LookSchedule::due(Depth depth) const {
    if (depth != Depth::Sizes && budget_for_full_looks()) return Instant::max();
    return std::max(kind(depth).due, affordable_at(kind(depth)));
}

bool LookSchedule::wants_last(Depth depth, Instant time) const {
    if (due(depth) == Instant::max()) return false;
    const Kind& wanted = kind(depth);
    if (wanted.taken < 2) return true;  // it takes two to tell what has changed
    return affordable_at(wanted) <= time && time > wanted.last->start + 2 * wanted.last->time;
}

std::optional<LookAllowance> LookSchedule::allowance(Instant time) const {
    if (!income_) return std::nullopt;
    return LookAllowance{seconds(std::min(time - paid_until_, watch_ / kSavingsInWatch)) * *income_, *income_};
}

}  // namespace heaptap
