#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

struct ReportOptions {
    Metric metric = Metric::Live;
    bool growth_first = false;  // open with the growing callers and the parts of the change in RSS
    std::size_t callers = 10;
    std::vector<std::string> skip_frames;
    std::optional<std::size_t> processes;  // how many are shown in full; if empty, one, and a few more in brief
    bool pages = false;                    // open with the page faults
};

/// Whether the options ask for a figure that findings provide, rather than for the underlying traces.
inline bool asks_for_findings(const ReportOptions& options) {
    return !options.pages && (options.metric == Metric::Live || options.metric == Metric::Growth);
}

/// Throws UsageError for a bad pattern in `skip_frames`; `SkipPatterns` checks them beforehand.
std::string text_report(const Snapshot& snapshot, const ReportOptions& options);

}  // namespace heaptap
