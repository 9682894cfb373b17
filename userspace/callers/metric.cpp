#include "callers/metric.h"

#include <cmath>

namespace heaptap {
namespace {

/// A slope is fitted over at least a second, so a site that holds under half a second's growth has since been freed.
std::optional<double> growth_that_matters(std::optional<double> growth, Bytes live_bytes) {
    if (!growth) return std::nullopt;
    return std::abs(*growth) < kMinGrowth || static_cast<double>(live_bytes) < *growth / 2 ? 0 : *growth;
}

}  // namespace

std::optional<double> metric_value(const Site& site, Metric metric) {
    switch (metric) {
        case Metric::Live:
            return site.live_bytes;
        case Metric::Allocated:
            return site.allocated_bytes;
        case Metric::Peak:
            return site.bytes_at_peak;
        case Metric::Growth:
            return growth_that_matters(site.growth_bytes_per_second, site.live_bytes);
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
        if (metric == Metric::Peak) return heap.peak_bytes;
        return growth_that_matters(heap.growth_bytes_per_second, heap.live_bytes);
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
    if (metric == Metric::Growth) return "it is too early to tell";
    return "no heap was traced";
}

}  // namespace heaptap
