// Which processes grow, and so which a report puts first.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

inline bool is_running(const Process& process) { return process.state == ProcessState::Running; }
/// A program that exits cleanly has freed nearly everything, so its peak says more than its live bytes.
bool freed_nearly_all(const Process& process);

/// The change in RSS while watched. Empty for an image watched since its exec, where it would just repeat the RSS.
std::optional<std::int64_t> watched_rss_change(const Process& process);

/// Whether RSS has a slope too large to be a stray page or two.
bool rss_grows_steadily(const Process& process);
/// A steady slope or a large rise: a table that doubles grows in steps, and has no slope in between.
bool rss_grows(const Process& process);
bool rss_grows(const Descendant& descendant);
/// Whether it is running, and its RSS or its heap grows.
bool grows(const Process& process);

/// Every process: those that grow, fastest first; the other running ones; OOM victims; the other ended ones. Within
/// each group the largest by `metric` comes first, and those without that figure follow by max RSS.
std::vector<const Process*> ranked_processes(const Snapshot& snapshot, Metric metric);

}  // namespace heaptap
