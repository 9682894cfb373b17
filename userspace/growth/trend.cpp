#include "growth/trend.h"

#include <algorithm>

#include "growth/fit.h"

namespace heaptap {
namespace {

constexpr Duration kMaxTrendInterval = std::chrono::seconds(32);
constexpr std::size_t kMinReadings = 16;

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
    // Keep a single stale reading: it hardly moves the slope, and a process that overflows its buffer in every round
    // would otherwise have no readings.
    if (next_ - 2 * interval_ <= time) return;
    for (std::size_t age = 1; age <= readings_ && next_ - interval_ * age > time; age++)
        discarded_.set(readings_ - age);
}

// Interpolates the discarded readings, and drops those at either end.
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
    // Fast path: most sites stopped changing long ago.
    if (std::all_of(values.begin() + std::ssize(values) / 4, values.end(),
                    [&](float value) { return value == values.back(); }))
        return 0;
    std::vector<Reading> readings;
    readings.reserve(values.size());
    for (const float value : values)
        readings.push_back({seconds(clock.interval_) * static_cast<double>(readings.size()), value});
    const std::optional<Fit> fit = fit_growth(readings);
    return fit && fit->direction != Fit::Direction::Unclear ? fit->rate.value : 0;
}

}  // namespace heaptap
