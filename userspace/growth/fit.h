// The one estimator of growth. docs/accuracy.md has the method, with an example, and its rates of error.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "snapshot/series.h"

namespace heaptap {

/// Bytes a second, with the ends of the 95% interval.
struct Rate {
    double value = 0;
    double low = 0;
    double high = 0;

    [[nodiscard]] Rate times(double factor) const { return {value * factor, low * factor, high * factor}; }
    Rate& operator+=(const Rate& other) { return *this = {value + other.value, low + other.low, high + other.high}; }
};

/// What the low points of a series are doing at its end.
struct Fit {
    enum class Direction : std::uint8_t { Unclear, Rising, Falling };

    Direction direction = Direction::Unclear;
    Rate rate;
    double seconds = 0;    // that the rate is of: all of the series, or its later half if the pace has changed
    bool slowing = false;  // it rose faster in the earlier half

    [[nodiscard]] bool rises() const { return direction == Direction::Rising; }
    [[nodiscard]] bool falls() const { return direction == Direction::Falling; }
    [[nodiscard]] double gain() const { return rate.value * seconds; }
    /// The fastest leak that could hide in it. A fall hides one as well as noise does.
    [[nodiscard]] double hidden_rate() const { return std::max({0.0, rate.high, -rate.low}); }
};

constexpr std::size_t kMinReadingsToFit = 3;

/// The readings are in order of time. Empty if they are too few.
std::optional<Fit> fit_growth(std::span<const Reading> readings);

}  // namespace heaptap
