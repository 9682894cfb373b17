// Words the verdicts and rates of two explanations, and judges them for `--fail-over`. All text is safe to print.
#pragma once

#include "report/text/diff_report.h"

namespace heaptap {

/// `shop was growing by 52.0 KiB/s, and is now steady (a leak under 3.00 KiB/s could hide).` and the watches' lengths.
std::string growth_headline(const GrowthDiff& growth);

/// For `--metric growth`, where the limit applies to the new rate.
GateVerdict judge_growth(const GrowthDiff& growth, const DiffLimit& limit, bool allow_incomplete);
/// Checks the growth verdicts before a gate passes on another figure, or on a rate that the user did not ask to allow:
/// a restart makes any service small. Nothing if the gate may pass.
std::optional<GateVerdict> object_to_passing(const GrowthDiff& growth, std::uint64_t allowed);

}  // namespace heaptap
