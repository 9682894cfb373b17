// What the report of `explain` says under its findings.
#pragma once

#include "report/text/explain_report.h"

namespace heaptap {

/// The size, the limit, the cost, what was left out, and the next step.
std::vector<Paragraph> explanation_facts(const Snapshot& snapshot, const Explanation& explanation);

/// `45 s`, `12 minutes`, `3 hours` or `9 days`: rounded, since a forecast is not precise.
std::string rough_time_text(double seconds);

}  // namespace heaptap
