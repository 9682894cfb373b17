// Keeps a series bounded.
#pragma once

#include <cstddef>

#include "snapshot/series.h"

namespace heaptap {

constexpr std::size_t kMaxReadingsOfTotal = 256;
constexpr std::size_t kMaxReadingsOfPart = 64;
constexpr double kMaxSecondsOfSeries = 25 * 60;

/// Past `capacity`, thins the readings evenly. Drops those older than kMaxSecondsOfSeries.
void append(Series& series, Reading reading, std::size_t capacity);

/// From the first reading to the last; 0 without any.
inline double change_of(const Series& series) { return series.empty() ? 0 : series.back().bytes - series[0].bytes; }
inline double seconds_of(const Series& series) {
    return series.empty() ? 0 : series.back().seconds - series[0].seconds;
}
/// From the lowest reading to the highest.
double range_of(const Series& series);

}  // namespace heaptap
