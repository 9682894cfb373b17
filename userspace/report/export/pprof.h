// Gzipped pprof profiles, for `go tool pprof`, Parca and Grafana Alloy.
#pragma once

#include <string>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Live and Allocated give a Go heap profile with the four sample types that collectors require, and only choose the
/// default type. Peak and Growth give a profile with that one type. Holds no command line and no run-time address.
std::string to_pprof(const Snapshot& snapshot, Metric metric = Metric::Live);
std::string pages_to_pprof(const Snapshot& snapshot);
/// For censuses. Roots and types take the place of functions, so `cum` is the retained size.
std::string holders_to_pprof(const Snapshot& snapshot);
/// A sample for each finding, with its size and its growth. `metric` chooses the default.
std::string findings_to_pprof(const Snapshot& snapshot, Metric metric);

}  // namespace heaptap
