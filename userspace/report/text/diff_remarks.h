// The sentences that qualify a Diff. All are safe to print.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/views/diff.h"

namespace heaptap {

/// `live heap`, `max RSS`
std::string_view diff_metric_title(DiffMetric metric);
/// `~1.50 MiB`, or `1,200` for a count
std::string diff_figure_text(std::uint64_t value, DiffMetric metric, const Caveats& caveats = {});
/// `+1.50 MiB` or `-1,200`
std::string diff_rise_text(std::int64_t rise, DiffMetric metric);

/// Clauses on the programs that lack the figure.
std::vector<std::string> why_left_out(const Diff& diff);
/// Clauses on what the compared figures may miss.
std::vector<std::string> why_incomplete(const Diff& diff);
/// All the remarks, the most serious first. Their number does not grow with the number of processes.
std::vector<std::string> diff_remarks(const Diff& diff);

}  // namespace heaptap
