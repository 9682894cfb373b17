#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace heaptap {

/// The largest value of the last five minutes, in constant memory. A value may count for one step longer.
class RecentPeak {
  public:
    static constexpr Duration kSpan = std::chrono::minutes(5);
    static constexpr Duration kStep = std::chrono::seconds(10);

    void note(Instant time, std::uint64_t value) { add({time.time_since_epoch() / kStep, value}); }
    void merge(const RecentPeak& other) {
        for (const Step& step : other.steps_) add(step);
    }

    [[nodiscard]] std::optional<std::uint64_t> highest(Instant time) const {
        const std::int64_t oldest = (time.time_since_epoch() - kSpan) / kStep;
        std::optional<std::uint64_t> peak;
        for (const Step& step : steps_) {
            if (step.number >= oldest) peak = std::max(peak.value_or(0), step.peak);
        }
        return peak;
    }

  private:
    struct Step {
        std::int64_t number = INT64_MIN;
        std::uint64_t peak = 0;
    };

    void add(const Step& noted) {
        Step& step = steps_[static_cast<std::size_t>(noted.number) % steps_.size()];
        if (noted.number > step.number) step = noted;
        if (noted.number == step.number) step.peak = std::max(step.peak, noted.peak);
    }

    std::array<Step, kSpan / kStep + 1> steps_;
};

}  // namespace heaptap
