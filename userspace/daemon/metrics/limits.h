#pragma once

#include <cstddef>

#include "base/clock.h"

namespace heaptap {

/// What bounds the number of series. docs/metrics.md explains each.
struct MetricLimits {
    std::size_t processes = 1000;     // with series of their own
    std::size_t groups = 200;         // in each kind of metric
    std::size_t functions = 20;       // of one group, in each ranking
    std::size_t all_functions = 500;  // of all groups together, in each ranking
    Duration expiry = std::chrono::minutes(5);
};

}  // namespace heaptap
