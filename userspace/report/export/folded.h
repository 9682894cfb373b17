// Folded stacks, as flamegraph.pl, inferno and speedscope read them: `process;outermost;...;innermost VALUE`.
#pragma once

#include <string>

#include "callers/metric.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Leaves out sites whose figure is unmeasured or not above zero. The format has no comments, so the name of the
/// process carries the caveats.
std::string to_folded(const Snapshot& snapshot, Metric metric);
std::string pages_to_folded(const Snapshot& snapshot);
/// For censuses: `process;root;...;type BYTES`, so that a frame's width is its retained size.
std::string holders_to_folded(const Snapshot& snapshot);
/// By Live or by Growth: `process;outermost;...;innermost;[kind: holder > type] VALUE`.
std::string findings_to_folded(const Snapshot& snapshot, Metric metric);

}  // namespace heaptap
