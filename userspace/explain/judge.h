// Step 2, judge: decides which totals grow, and how fast a leak could hide in the rest. It ignores holders and stacks.
#pragma once

#include <map>

#include "growth/fit.h"
#include "snapshot/readings.h"

namespace heaptap {

/// Without `--duration`, the longest that an inconclusive watch is extended to.
constexpr double kLongWatchSeconds = 120;
constexpr double kMinSecondsForVerdict = 5;

struct Judgement {
    /// The series that `measure` was judged by.
    [[nodiscard]] const Series& series_of(Measure measure, const Readings& readings) const {
        return readings.total(measure == Measure::Blocks && garbage_rate ? Measure::Live : measure);
    }

    double seconds = 0;  // from the first look to the last
    std::size_t looks = 0;
    bool has_enough_looks = false;
    double charged_bytes = 0;

    std::map<Measure, Fit> growing;  // the totals that rise by enough to matter
    double hidden_rate = 0;          // the fastest leak that could hide in the others
    double hidden_seconds = 0;       // the shortest fit behind `hidden_rate`
    std::optional<Fit> noisiest;     // the fit that adds most to `hidden_rate`
    double offset_rate = 0;          // growth of size classes that frees in other classes cancel out

    /// Set if uncollected garbage was left out when judging the blocks: its rate of change.
    std::optional<double> garbage_rate;

    /// The growth stays below the process's earlier peak, so it may be one rise of a slow sawtooth.
    bool may_be_cycle = false;
};

Judgement judge(const Readings& readings);

/// The smallest gain over a whole watch that counts. Any process fluctuates by less.
double least_gain(Measure measure);
/// A quicker and looser test than a verdict's: whether it is worth gathering stacks for.
bool may_be_rising(const Series& history, double least_gain);

}  // namespace heaptap
