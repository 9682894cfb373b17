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
    /// Processes that grew in the old snapshot, and whose name has no verdict in the new one.
    std::vector<const Process*> left_out;
    /// Whether both snapshots come from one heaptap run, and no explained process was restarted between them.
    bool is_one_watch = false;

    [[nodiscard]] bool both_watched() const { return sides[0].verdict && sides[1].verdict; }
};

/// Nothing if neither has a verdict. If only one is from `explain`, only its programs count in the other.
std::optional<GrowthDiff> diff_growth(const Snapshot& before, const Snapshot& after, const ProcessFilter& filter);

}  // namespace heaptap
