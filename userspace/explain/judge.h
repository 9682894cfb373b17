// Step 2, judge: which totals grow, and what could hide in the rest. It knows nothing of holders or stacks.
#pragma once

#include <map>

#include "growth/fit.h"
#include "snapshot/readings.h"

namespace heaptap {

/// Without a time from the user, a watch that more time would decide goes on for this long.
constexpr double kLongWatchSeconds = 120;
constexpr double kMinSecondsForVerdict = 5;

struct Judgement {
    /// What the total was judged by.
    [[nodiscard]] const Series& series_of(Measure measure, const Readings& readings) const {
        return readings.total(measure == Measure::Blocks && garbage_rate ? Measure::Live : measure);
    }

    double seconds = 0;  // from the first look to the last
    std::size_t looks = 0;
    bool has_enough_looks = false;
    double charged_bytes = 0;

    std::map<Measure, Fit> growing;  // the totals that rise by enough to matter
    double hidden_rate = 0;          // the fastest leak that could hide in the others
    double hidden_seconds = 0;       // the shortest time that this rests on
    std::optional<Fit> noisiest;     // of the total that hides most
    double offset_rate = 0;          // of the size classes that grow while all blocks together do not

    /// Blocks are judged without the garbage among them, which may yet be collected. It gains this much.
    std::optional<double> garbage_rate;

    /// The growth stays below the process's earlier peak, so it may be one tooth of a slow sawtooth.
    bool may_be_cycle = false;
};

Judgement judge(const Readings& readings);

/// Less than this over a whole watch comes and goes in any process.
double least_gain(Measure measure);

}  // namespace heaptap
