// The estimator of growth for every view. It cuts a series into spans, takes the low point of each, and puts Student's
// confidence interval on the slopes between those.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "snapshot/series.h"

namespace heaptap {

/// Bytes a second, with the bounds of the 95% confidence interval.
struct Rate {
    double value = 0;
    double low = 0;
    double high = 0;

    [[nodiscard]] Rate times(double factor) const { return {value * factor, low * factor, high * factor}; }
    Rate& operator+=(const Rate& other) { return *this = {value + other.value, low + other.low, high + other.high}; }
};

/// The trend of a series' low points, as of its end.
struct Fit {
    enum class Direction : std::uint8_t { Unclear, Rising, Falling };

    Direction direction = Direction::Unclear;
    Rate rate;
    double seconds = 0;    // the time that `rate` covers: the whole series, or its later half if the slope changed
    bool slowing = false;  // it rose faster in the earlier half

    [[nodiscard]] bool rises() const { return direction == Direction::Rising; }
    [[nodiscard]] bool falls() const { return direction == Direction::Falling; }
    [[nodiscard]] double gain() const { return rate.value * seconds; }
    /// The fastest leak that could go unnoticed. A falling series can mask a leak, just as noise can.
    [[nodiscard]] double hidden_rate() const { return std::max({0.0, rate.high, -rate.low}); }
};

constexpr std::size_t kMinReadingsToFit = 3;

/// The readings are in order of time. Empty if they are too few.
std::optional<Fit> fit_growth(std::span<const Reading> readings);

}  // namespace heaptap
