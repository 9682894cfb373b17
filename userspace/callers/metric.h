// The figures by which sites and callers can be ranked.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "snapshot/snapshot.h"

namespace heaptap {

enum class Metric { Live, Allocated, Peak, Growth };

/// As `--metric` spells them, in the order of the enumeration.
constexpr std::array<std::pair<std::string_view, Metric>, 4> kMetrics{
    {{"live", Metric::Live}, {"allocated", Metric::Allocated}, {"peak", Metric::Peak}, {"growth", Metric::Growth}}};

constexpr std::string_view metric_name(Metric metric) { return kMetrics.at(raw(metric)).first; }

/// Bytes a second; about a kilobyte a day. A smaller slope is rounding error.
constexpr double kMinGrowth = 0.01;

/// Bytes, or bytes per second. Empty if it was not measured. Growth too small to matter is 0.
std::optional<double> metric_value(const Site& site, Metric metric);
/// One standard error, where the snapshot has one.
std::optional<double> metric_error(const Site& site, Metric metric);
/// The sum over the sites that have a value; empty if none has.
std::optional<double> metric_value(const Heap& heap, Metric metric);
std::optional<double> metric_error(const Heap& heap, Metric metric);

/// Why a heap may have no value for `metric`, as a clause.
std::string_view why_unmeasured(Metric metric);

}  // namespace heaptap
