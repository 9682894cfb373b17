// Whether a service still grows: the verdicts and rates of two explanations.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "report/views/explanation.h"
#include "report/views/process_filter.h"

namespace heaptap {

/// What one snapshot says of the compared processes. Rates are in bytes a second. It points into the snapshot.
struct GrowthSide {
    Explanation explanation;
    std::optional<GrowthVerdict> verdict;  // empty if nothing was watched
    std::optional<double> rate;            // empty too if undecided
    std::optional<double> low;
    std::optional<double> high;
    std::optional<double> hidden;  // the fastest leak that could have gone unseen
    std::optional<double> watched_seconds;
};

struct GrowthDiff {
    std::array<GrowthSide, 2> sides;  // old and new
    /// They grew in the old snapshot, and nothing of their name has a verdict in the new one.
    std::vector<const Process*> left_out;
    /// Whether both are snapshots of one heaptap, between which none of the explained processes was restarted.
    bool is_one_watch = false;

    [[nodiscard]] bool both_watched() const { return sides[0].verdict && sides[1].verdict; }
};

/// Nothing if neither holds a verdict. Of a daemon's snapshot beside one of `explain`, only the programs of that count.
std::optional<GrowthDiff> diff_growth(const Snapshot& before, const Snapshot& after, const ProcessFilter& filter);

}  // namespace heaptap
