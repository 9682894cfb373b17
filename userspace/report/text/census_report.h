// The text of a snapshot that holds findings.
#pragma once

#include <map>

#include "report/text/findings_text.h"
#include "report/text/text_report.h"

namespace heaptap {

/// Whether a census of the process was taken, even one that found no heap to read.
bool has_findings(const Process& process);

std::string census_report(const Snapshot& snapshot, const ReportOptions& options,
                          const std::map<Pid, Peeks>& peeks = {});

/// The next step for the first finding; empty if its own advice already gives it.
std::string census_next_step(const Process& process);

/// `300 MiB = 230 MiB in use + 60.0 MiB free but resident + 10.0 MiB files`
std::string resident_text(const Process& process);

/// `glibc: 230 MiB in 412,000 blocks, 2.86 MiB of it lost; 60.0 MiB free, 40.0 MiB of it releasable`
std::string census_totals_text(const Census& census);

}  // namespace heaptap
