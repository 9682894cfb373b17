#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "base/clock.h"
#include "ledger/course.h"

namespace heaptap {

/// Levels that are read together. A level that a reading lacks is 0 then. The readings stay evenly spread and bounded.
template <typename Key>
class Curves {
  public:
    static constexpr std::size_t kMaxReadings = 72;
    static constexpr Duration kMaxAge = std::chrono::minutes(25);

    void add(Instant time, const std::map<Key, double>& levels) {
        for (const auto& [key, level] : levels) curves_[key].resize(times_.size());
        times_.push_back(time);
        for (auto& [key, curve] : curves_) curve.push_back(levels.contains(key) ? levels.at(key) : 0);
        if (times_.size() > kMaxReadings) drop(time - times_.front() > kMaxAge ? 0 : most_crowded());
        // Keys come and go, so those that have been gone for a few readings are forgotten.
        constexpr std::ptrdiff_t kReadingsGone = 8;
        std::erase_if(curves_, [](const auto& item) {
            const std::vector<double>& curve = item.second;
            return std::ssize(curve) > kReadingsGone &&
                   std::count(curve.end() - kReadingsGone, curve.end(), 0) == kReadingsGone &&
                   std::ranges::count(curve, 0) > std::ssize(curve) / 2;
        });
    }

    [[nodiscard]] std::size_t size() const { return times_.size(); }
    [[nodiscard]] double seconds_covered() const {
        return times_.empty() ? 0 : seconds(times_.back() - times_.front());
    }

    /// With `sign` -1, of its fall.
    [[nodiscard]] Course course(const Key& key, double sign = 1) const {
        const auto curve = curves_.find(key);
        std::vector<Reading> readings;
        for (std::size_t index = 0; index < times_.size(); index++)
            readings.push_back(
                {seconds(times_[index] - times_[0]), curve != curves_.end() ? sign * curve->second[index] : 0});
        return course_of(readings);
    }

    /// The same; but with too few readings, any gain is taken for growth if the caller knows that there is some.
    [[nodiscard]] Course course_or_change(const Key& key, bool something_grows) const {
        if (size() >= kMinReadingsForCourse) return course(key);
        if (!something_grows || change(key) <= 0) return {};
        return {Course::Shape::Growing, change(key), change(key) / seconds_covered()};
    }

    /// From the first reading to the last.
    [[nodiscard]] double change(const Key& key) const {
        const auto curve = curves_.find(key);
        return curve != curves_.end() ? curve->second.back() - curve->second.front() : 0;
    }

    /// From the lowest reading to the highest.
    [[nodiscard]] double range(const Key& key) const {
        const auto curve = curves_.find(key);
        return curve != curves_.end() ? std::ranges::max(curve->second) - std::ranges::min(curve->second) : 0;
    }

    /// How fast those that shrink steadily do so, together. With too few readings, any loss counts.
    [[nodiscard]] double loss_rate() const {
        double rate = 0;
        for (const auto& [key, curve] : curves_) {
            if (size() < kMinReadingsForCourse && change(key) < 0) rate -= change(key) / seconds_covered();
            if (const Course fall = course(key, -1); fall.grows()) rate += fall.rate;
        }
        return rate;
    }

  private:
    [[nodiscard]] std::size_t most_crowded() const {
        const auto room = [&](std::size_t index) { return times_[index + 1] - times_[index - 1]; };
        std::size_t chosen = 1;
        for (std::size_t index = 2; index + 1 < times_.size(); index++)
            chosen = room(index) < room(chosen) ? index : chosen;
        return chosen;
    }

    void drop(std::size_t index) {
        times_.erase(times_.begin() + static_cast<std::ptrdiff_t>(index));
        for (auto& [key, curve] : curves_) curve.erase(curve.begin() + static_cast<std::ptrdiff_t>(index));
    }

    std::vector<Instant> times_;
    std::map<Key, std::vector<double>> curves_;
};

}  // namespace heaptap
