#include "ledger/trend.h"

#include <cmath>
#include <numeric>
#include <span>

namespace heaptap {
namespace {

constexpr Duration kMaxTrendInterval = std::chrono::seconds(32);
constexpr std::size_t kMinReadings = 16;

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

bool TrendClock::thins() const { return readings_ == kCapacity && interval_ < kMaxTrendInterval; }

void TrendClock::tick() {
    if (thins()) {
        readings_ /= 2;
        interval_ *= 2;
        for (std::size_t index = 0; index < kCapacity; index++)
            discarded_[index] = index < readings_ && discarded_[2 * index];
    } else if (readings_ == kCapacity) {
        discarded_ >>= 1;
    }
    readings_ = std::min(readings_ + 1, kCapacity);
    next_ += interval_;
}

void TrendClock::discard_since(Instant time) {
    // One stale reading hardly moves a slope, and a process that overflows its buffer in every round must keep some.
    if (next_ - 2 * interval_ <= time) return;
    for (std::size_t age = 1; age <= readings_ && next_ - interval_ * age > time; age++)
        discarded_.set(readings_ - age);
}

// Without the discarded readings at either end.
std::vector<float> Trend::bridged_readings(const TrendClock& clock) const {
    std::vector<float> values;
    std::size_t gap = 0;
    for (std::size_t index = 0; index < clock.readings_; index++) {
        if (clock.discarded_[index]) {
            gap += values.empty() ? 0 : 1;
            continue;
        }
        const float value = index < readings_.size() ? readings_[index] : 0;
        for (; gap > 0; gap--) values.push_back(values.back() + (value - values.back()) / static_cast<float>(gap + 1));
        values.push_back(value);
    }
    return values;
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
    if (readings_.empty() && clock.discarded_.none())
        return clock.readings_ < kMinReadings ? std::nullopt : std::optional(0.0);
    const std::vector<float> values = bridged_readings(clock);
    if (values.size() < kMinReadings) return std::nullopt;
    const auto recent = std::span(values).last(values.size() / 2);
    const double slope = significant_slope(recent);
    if (slope == 0) return 0;

    // A cache that filled, or a pile that was dropped, early in this stretch has a slope too, but lies flat since.
    const std::size_t third = recent.size() / 3;
    const double last_step = mean(recent.last(third)) - mean(recent.last(2 * third).first(third));
    constexpr double kMinShareOfExpectedStep = 0.25;
    if (last_step / (slope * static_cast<double>(third)) < kMinShareOfExpectedStep) return 0;
    return slope / seconds(clock.interval_);
}

}  // namespace heaptap
