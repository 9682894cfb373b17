// Timelines and shares drawn with block characters.
#pragma once

#include <optional>
#include <vector>

#include "cli/top/line.h"
#include "snapshot/snapshot.h"

namespace heaptap::top {

/// One counter over all the time that a process was watched.
struct ChartValues {
    std::vector<std::optional<double>> values;
    std::optional<double> lowest;  // both empty if nothing was measured
    std::optional<double> highest;
};

template <typename Number>
ChartValues series(const Process& process, std::optional<Number> TimelinePoint::*counter) {
    ChartValues result;
    if (!process.timeline) return result;
    for (const TimelinePoint& point : process.timeline->points) {
        const std::optional<double> value = result.values.emplace_back(point.*counter);
        if (value && (!result.lowest || value < result.lowest)) result.lowest = value;
        if (value > result.highest) result.highest = value;
    }
    return result;
}

/// Scales from the lowest to the highest value, but does not magnify a change of a few percent. Each column shows the
/// highest value that it covers, and is blank where nothing was measured.
Lines chart(const ChartValues& series, int width, int height, Style style);
Line bar(double ratio, int width, Style style);

}  // namespace heaptap::top
