// Gzipped pprof profiles, for `go tool pprof`, Parca and Grafana Alloy.
#pragma once

#include <string>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Live and Allocated give a Go heap profile, whose four sample types collectors insist on, and only choose the default
/// among them. Peak and Growth give a profile with that one type. Holds no command line and no run-time address.
std::string to_pprof(const Snapshot& snapshot, Metric metric = Metric::Live);
std::string pages_to_pprof(const Snapshot& snapshot);
/// Of censuses. Roots and types stand for functions, so `cum` is what each retains.
std::string holders_to_pprof(const Snapshot& snapshot);
/// A sample for each finding, with its size and its growth. `metric` chooses the default.
std::string findings_to_pprof(const Snapshot& snapshot, Metric metric);

}  // namespace heaptap
