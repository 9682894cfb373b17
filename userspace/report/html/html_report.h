#pragma once

#include <string>

#include "report/text/text_report.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// One page that needs no network, with the verdict, the findings, and every process's timeline, flame graph and
/// callers. The graph starts with the figure that the text report would list first.
std::string html_report(const Snapshot& snapshot, const ReportOptions& options);

}  // namespace heaptap
