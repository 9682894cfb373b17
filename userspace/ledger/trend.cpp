#include "ledger/trend.h"

#include <cmath>
#include <numeric>
#include <span>

namespace heaptap {
namespace {

constexpr Duration kLongestInterval = std::chrono::seconds(32);
constexpr std::size_t kFewestReadings = 16;

double mean(std::span<const float> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The least-squares slope per reading, or 0 if noise could explain it.
double significant_slope(std::span<const float> values) {
    const auto count = static_cast<double>(values.size());
    const double level = mean(values);
    double covariance = 0;
    double variation = 0;
    double position = -(count - 1) / 2;
    for (const float value : values) {
        covariance += position++ * (value - level);
        variation += (value - level) * (value - level);
    }
    const double spread = count * (count * count - 1) / 12;
    const double slope = covariance / spread;
    const double error = std::sqrt(std::max(0.0, variation - slope * covariance) / (count - 2) / spread);
    constexpr double kStandardErrors = 4;
    return std::abs(slope) > kStandardErrors * error ? slope : 0;
}

}  // namespace

bool TrendClock::thins() const { return readings_ == kCapacity && interval_ < kLongestInterval; }

void TrendClock::tick() {
    if (thins()) {
        readings_ /= 2;
        interval_ *= 2;
    }
    readings_ = std::min(readings_ + 1, kCapacity);
    next_ += interval_;
}

void Trend::record(const TrendClock& clock, double value) {
    if (readings_.empty() && value == 0) return;
    readings_.resize(clock.readings_);
    if (clock.thins()) {
        for (std::size_t index = 0; 2 * index < readings_.size(); index++) readings_[index] = readings_[2 * index];
        readings_.resize(readings_.size() / 2);
    } else if (readings_.size() == TrendClock::kCapacity) {
        readings_.erase(readings_.begin());
    }
    readings_.push_back(static_cast<float>(value));
}

std::optional<double> Trend::growth(const TrendClock& clock) const {
    if (clock.readings_ < kFewestReadings) return std::nullopt;
    if (readings_.empty()) return 0;
    const auto recent = std::span(readings_).last(readings_.size() / 2);
    const double slope = significant_slope(recent);
    if (slope == 0) return 0;

    // A cache that filled, or a pile that was dropped, early in this stretch has a slope too, but lies flat since.
    const std::size_t third = recent.size() / 3;
    const double last_step = mean(recent.last(third)) - mean(recent.last(2 * third).first(third));
    constexpr double kLeastShareOfExpectedStep = 0.25;
    if (last_step / (slope * static_cast<double>(third)) < kLeastShareOfExpectedStep) return 0;
    return slope / seconds(clock.interval_);
}

}  // namespace heaptap
