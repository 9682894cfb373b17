#include "ledger/course.h"

#include <algorithm>
#include <vector>

namespace heaptap {
namespace {

using Shape = Course::Shape;

/// The most that the curve falls from an earlier reading to a later one.
double deepest_fall(std::span<const Reading> readings) {
    double highest = readings.front().bytes;
    double fall = 0;
    for (const Reading& reading : readings) {
        highest = std::max(highest, reading.bytes);
        fall = std::max(fall, highest - reading.bytes);
    }
    return fall;
}

struct Floor {
    std::vector<Reading> readings;
    double doubt = 0;  // a smaller gain could come from the curve's swings alone

    [[nodiscard]] double gain() const { return readings.back().bytes - readings.front().bytes; }
    [[nodiscard]] double length() const { return readings.back().seconds - readings.front().seconds; }
};

Floor floor_of(std::span<const Reading> readings) {
    const std::size_t parts = std::clamp<std::size_t>(readings.size() / 4, 3, 6);
    std::vector<Reading> lows;
    std::vector<double> swings;
    for (std::size_t index = 0; index < parts; index++) {
        const std::size_t first = readings.size() * index / parts;
        const auto part = readings.subspan(first, readings.size() * (index + 1) / parts - first);
        lows.push_back(std::ranges::min(part, {}, &Reading::bytes));
        swings.push_back(deepest_fall({part.begin() - (first > 0 ? 1 : 0), part.end()}));
    }
    std::ranges::sort(swings);
    // Above a floor that rises all along, a few spikes say nothing. Otherwise two falls may be a slow sawtooth's.
    const double swing = swings[deepest_fall(lows) > 0 ? parts - 2 : parts / 2];

    Floor floor{.readings = {readings.begin(), readings.end()}, .doubt = 1.5 * swing + 3 * deepest_fall(lows)};
    for (std::size_t index = readings.size() - 1; index > 0; index--)
        floor.readings[index - 1].bytes = std::min(floor.readings[index - 1].bytes, floor.readings[index].bytes);
    // The teeth at either end of a sawtooth are cut off, and say nothing of its floor.
    if (swing > 0) {
        std::erase_if(floor.readings, [&](const Reading& reading) {
            return reading.seconds < lows.front().seconds || reading.seconds > lows.back().seconds;
        });
    }
    return floor;
}

Course shape_of(const Floor& floor) {
    constexpr double kRise = 0.03;  // of the whole gain
    constexpr std::size_t kRisesOfSmoothGrowth = 6;
    const double gain = floor.gain();
    const double length = floor.length();
    const Reading& last = floor.readings.back();

    std::vector<Reading> rises;
    double longest_pause = 0;
    double level = floor.readings.front().bytes;
    for (const Reading& reading : floor.readings) {
        if (reading.bytes - level < kRise * gain) continue;
        if (!rises.empty()) longest_pause = std::max(longest_pause, reading.seconds - rises.back().seconds);
        level = rises.emplace_back(reading).bytes;
    }
    const double rising = rises.back().seconds - rises.front().seconds;
    const double idle = last.seconds - rises.back().seconds;
    const bool is_smooth = rises.size() >= kRisesOfSmoothGrowth;
    if (rising < length / 4 && !is_smooth) return {Shape::Step, gain, gain / length};
    // A table that doubles pauses twice as long each time.
    if (idle > std::max(rising / 5, 2.2 * longest_pause)) return {Shape::Levelled, gain};

    const double mean_rate = gain / length;
    if (!is_smooth || longest_pause > length / 3) return {Shape::Growing, gain, mean_rate};
    const Reading& middle = floor.readings[floor.readings.size() / 2];
    const double late_rate = (last.bytes - middle.bytes) / (last.seconds - middle.seconds);
    if (late_rate < mean_rate / 8) return {Shape::Levelled, gain};
    const bool has_changed_pace = late_rate < mean_rate / 2 || late_rate > mean_rate * 1.8;
    const double largest_rise = [&] {
        double largest = 0;
        for (std::size_t index = 1; index < floor.readings.size(); index++)
            largest = std::max(largest, floor.readings[index].bytes - floor.readings[index - 1].bytes);
        return largest;
    }();
    return {Shape::Growing, gain, has_changed_pace && largest_rise < gain / 4 ? late_rate : mean_rate};
}

/// A look can miss a large block that is being moved. The curve then dips for one reading, and goes on as before.
/// Where that happens often, it is the process's own doing.
std::vector<Reading> without_slips(std::span<const Reading> readings) {
    std::vector<Reading> kept{readings.front()};
    for (std::size_t index = 1; index < readings.size(); index++) {
        const double before = readings[index - 1].bytes;
        const bool slips =
            index + 1 < readings.size() && readings[index].bytes < before && readings[index + 1].bytes >= before;
        if (!slips) kept.push_back(readings[index]);
    }
    const bool are_rare = readings.size() - kept.size() <= (readings.size() + 4) / 12;
    return are_rare && deepest_fall(kept) == 0 ? kept : std::vector(readings.begin(), readings.end());
}

}  // namespace

Course course_of(std::span<const Reading> all) {
    if (all.size() < kMinReadingsForCourse) return {};
    const std::vector<Reading> kept = without_slips(all);
    const std::span readings(kept);
    if (const Floor whole = floor_of(readings); whole.gain() > whole.doubt) return shape_of(whole);

    // Growth after a fall counts once it has passed the earlier high, which a slow sawtooth never does.
    const auto earlier = readings.first(readings.size() / 2);
    if (earlier.size() < kMinReadingsForCourse) return {Shape::Flat};
    const Floor later = floor_of(readings.subspan(earlier.size()));
    const double margin = later.readings.back().bytes - std::ranges::max(earlier, {}, &Reading::bytes).bytes;
    return later.gain() > 2 * later.doubt && margin > later.gain() / 4 ? shape_of(later) : Course{Shape::Flat};
}

}  // namespace heaptap
