// What the kernel charges to services' cgroups, and what it allocates for their processes.
#pragma once

#include "daemon/metrics/exposition.h"
#include "daemon/metrics/limits.h"

namespace heaptap {

/// Reads the cgroup of one running process of each unit and container.
void expose_accounts(const Snapshot& running, const MetricLimits& limits, Exposition& out);
/// For the processes that are traced with `--kernel`, or explained.
void expose_kernel_sites(const Snapshot& running, const MetricLimits& limits, Exposition& out);

}  // namespace heaptap
