#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

struct ReportOptions {
    Metric metric = Metric::Live;
    bool growth_first = false;  // open with the growing callers and the parts of the change in RSS
    std::size_t callers = 10;
    std::vector<std::string> skip_frames;
    std::size_t processes = 5;  // how many are shown with their callers
    bool pages = false;         // open with the page faults
};

/// Throws UsageError for a bad pattern in `skip_frames`; `SkipPatterns` checks them beforehand.
std::string text_report(const Snapshot& snapshot, const ReportOptions& options);

/// A program that ends well has freed nearly everything, and then its peak is the story.
bool freed_nearly_all(const Process& process);
/// Every process, the one that matters most by `metric` first. Those without that figure follow, by max RSS.
std::vector<const Process*> processes_by_size(const Snapshot& snapshot, Metric metric);

}  // namespace heaptap
