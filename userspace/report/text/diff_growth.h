// The verdicts and rates of two explanations in words, and what they mean to `--fail-over`. All is safe to print.
#pragma once

#include "report/text/diff_report.h"

namespace heaptap {

/// `shop was growing by 52.0 KiB/s, and is now steady (a leak under 3.00 KiB/s could hide).` and the watches' lengths.
std::string growth_headline(const GrowthDiff& growth);

/// Of `--metric growth`, whose limit is on the new rate.
GateVerdict judge_growth(const GrowthDiff& growth, const DiffLimit& limit, bool allow_incomplete);
/// For a gate that would pass on another figure, or on a rate that nobody asked to allow: a restart makes any service
/// small. Nothing if the verdicts have no objection.
std::optional<GateVerdict> object_to_passing(const GrowthDiff& growth, std::uint64_t allowed);

}  // namespace heaptap
