// The top of the HTML report: the verdict and the findings, in the words of the text report.
#pragma once

#include <vector>

#include "report/html/html_json.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Writes one answer for all the processes of `explain`, or else one for each process that has findings. An answer
/// refers to processes by their positions in `ranked`.
void write_answers(PageJson& json, const Snapshot& snapshot, const std::vector<const Process*>& ranked);

}  // namespace heaptap
