#pragma once

#include <cstddef>

#include "base/clock.h"

namespace heaptap {

/// What bounds the number of series, and the tables behind them. docs/metrics.md explains each.
struct MetricLimits {
    std::size_t processes = 1000;                        // processes with their own series
    std::size_t groups = 200;                            // in each kind of metric
    std::size_t functions = 20;                          // of one group, in each ranking
    std::size_t all_functions = 500;                     // of all groups together, in each ranking
    std::size_t remembered_functions = 200'000;          // functions whose totals are kept, over all traces
    std::size_t pending_functions = 30'000;              // functions with increases pending in a round, over all groups
    std::size_t findings = 10;                           // of one group
    Duration finding_expiry = std::chrono::minutes(15);  // after the last look
    Duration expiry = std::chrono::minutes(5);
};

}  // namespace heaptap
