#pragma once

#include <string>

#include "report/text_report.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// One page that needs no network, with every process's timeline, flame graph and callers. It opens on the metric of
/// `options`, or on the peak of a program that has freed nearly all.
std::string html_report(const Snapshot& snapshot, const ReportOptions& options);

}  // namespace heaptap
