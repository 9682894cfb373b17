#include "analysis/metric.h"

#include <cmath>

namespace heaptap {

std::optional<double> metric_value(const Site& site, Metric metric) {
    switch (metric) {
        case Metric::Live:
            return site.live_bytes;
        case Metric::Allocated:
            return site.allocated_bytes;
        case Metric::Peak:
            return site.bytes_at_peak;
        case Metric::Growth:
            return site.growth_bytes_per_second;
    }
    return std::nullopt;
}

std::optional<double> metric_error(const Site& site, Metric metric) {
    if (metric == Metric::Live) return site.live_bytes_error;
    if (metric == Metric::Allocated) return site.allocated_bytes_error;
    return std::nullopt;
}

std::optional<double> metric_value(const Heap& heap, Metric metric) {
    if (metric == Metric::Live) return heap.live_bytes;
    if (metric == Metric::Allocated) return heap.allocated_bytes;
    if (heap.sites.empty()) {
        return metric == Metric::Peak ? std::optional<double>(heap.peak_bytes) : heap.growth_bytes_per_second;
    }
    std::optional<double> sum;
    for (const Site& site : heap.sites) {
        if (const auto value = metric_value(site, metric)) sum = sum.value_or(0) + *value;
    }
    return sum;
}

std::optional<double> metric_error(const Heap& heap, Metric metric) {
    std::optional<double> variance;
    for (const Site& site : heap.sites) {
        if (const auto error = metric_error(site, metric)) variance = variance.value_or(0) + *error * *error;
    }
    return variance ? std::optional(std::sqrt(*variance)) : std::nullopt;
}

std::string_view why_unmeasured(Metric metric) {
    if (metric == Metric::Peak) return "pauses or lost events hid the order of allocations and frees";
    if (metric == Metric::Growth) return "the trace is too short to tell";
    return "no heap was traced";
}

}  // namespace heaptap
