#include "growth/fit.h"

#include <array>
#include <cmath>
#include <vector>

namespace heaptap {
namespace {

using SeriesView = std::span<const Reading>;

constexpr std::size_t kMaxSpans = 8;
constexpr double kMinStairs = 2.3;  // more than two separate rises

/// Student's t for a 95% interval, by degrees of freedom. The first two are inflated, since with so few readings an
/// oscillation easily looks like a trend.
constexpr std::array<double, kMaxSpans - 1> kStudent{0, 40, 6.0, 3.18, 2.78, 2.57, 2.45};

struct Step {
    double seconds = 0;
    double bytes = 0;

    [[nodiscard]] double rate() const { return bytes / seconds; }
};

double length_of(SeriesView readings) { return readings.back().seconds - readings.front().seconds; }

/// The low point of each span after detrending by `slope`, placed at the middle of the span.
std::vector<Reading> low_points(SeriesView readings, std::size_t spans, double slope) {
    const std::size_t count = std::min(readings.size(), spans);
    std::vector<Reading> lows;
    std::vector<double> levels;
    for (std::size_t index = 0; index < count; index++) {
        const std::size_t first = readings.size() * index / count;
        const SeriesView span = readings.subspan(first, readings.size() * (index + 1) / count - first);
        const double middle = span.front().seconds + length_of(span) / 2;
        levels.clear();
        for (const Reading& reading : span) levels.push_back(reading.bytes - slope * (reading.seconds - middle));
        // Take the second lowest: the lowest may come from a look that missed a block while it was moving.
        const auto low = levels.begin() + (levels.size() >= 4 ? 1 : 0);
        std::ranges::nth_element(levels, low);
        if (lows.empty() || middle > lows.back().seconds) lows.push_back({middle, *low});
    }
    return lows;
}

std::vector<Step> steps_between(const std::vector<Reading>& lows) {
    std::vector<Step> steps;
    for (std::size_t index = 1; index < lows.size(); index++)
        steps.push_back({lows[index].seconds - lows[index - 1].seconds, lows[index].bytes - lows[index - 1].bytes});
    return steps;
}

Step sum_of(const std::vector<Step>& steps) {
    Step sum;
    for (const Step& step : steps) sum = {sum.seconds + step.seconds, sum.bytes + step.bytes};
    return sum;
}

std::vector<Step> reversed(std::vector<Step> steps) {
    for (Step& step : steps) step.bytes = -step.bytes;
    return steps;
}

/// The lower confidence bound of the slope, modelling the steps as a random walk with drift, which is conservative for
/// mean-reverting noise. The largest step is trimmed, so that one jump (a table doubling) does not widen the interval.
double lower_bound(std::vector<Step> steps, std::size_t readings) {
    constexpr std::size_t kMinStepsToTrim = 5;
    // A span's low point is smoother than a single reading, so neighbouring steps are correlated.
    const double widening = readings >= 2 * kMaxSpans ? 1.15 : 1;
    if (steps.size() >= kMinStepsToTrim) {
        std::ranges::partial_sort(steps, steps.begin() + 2, std::greater(), &Step::rate);
        steps[0].bytes = steps[1].rate() * steps[0].seconds;
    }
    const Step sum = sum_of(steps);
    double squares = 0;
    for (const Step& step : steps) squares += std::pow(step.rate() - sum.rate(), 2) * step.seconds;
    const std::size_t freedom = steps.size() - 1;
    return sum.rate() -
           widening * kStudent.at(freedom) * std::sqrt(squares / static_cast<double>(freedom) / sum.seconds);
}

/// The effective number of rises: (sum of heights)^2 / sum of squared heights. Repeated doubling gives just under 3.
double count_stairs(const std::vector<Step>& steps) {
    double sum = 0;
    double squares = 0;
    for (const Step& step : steps) {
        sum += std::max(0.0, step.bytes);
        squares += std::pow(std::max(0.0, step.bytes), 2);
    }
    return squares > 0 ? sum * sum / squares : 0;
}

/// Whether the series ends in a flat stretch much longer than any earlier one.
bool has_stopped(const std::vector<Step>& steps) {
    const double resting_rate = sum_of(steps).rate() / 5;
    std::size_t rest = 0;
    std::size_t longest_rest = 0;
    for (const Step& step : steps) {
        if (step.rate() >= resting_rate) longest_rest = std::max(longest_rest, rest);
        rest = step.rate() >= resting_rate ? 0 : rest + 1;
    }
    return rest > 2 * longest_rest + 1;
}

/// With `sign` -1, whether the series never rises.
bool never_falls(SeriesView readings, double sign) {
    const double tolerance = sign * (readings.back().bytes - readings.front().bytes) / 50;
    double highest = sign * readings.front().bytes;
    return std::ranges::all_of(readings, [&](const Reading& reading) {
        highest = std::max(highest, sign * reading.bytes);
        return highest - sign * reading.bytes <= tolerance;
    });
}

struct Bound {
    double low = 0;
    bool rises = false;
};

/// `steps` are those of `readings`, times `sign`.
Bound bound_of(const std::vector<Step>& steps, SeriesView readings, double sign) {
    const double rate = sum_of(steps).rate();
    const double low = lower_bound(steps, readings.size());
    if (rate <= 0 || has_stopped(steps)) return {low};
    // This keeps a reported rate within a factor of two, and false positives far below 1 in 40.
    if (low > rate / 2) return {low, true};
    // A monotonic series has no noise, so treat its rises as rare events, such as bursts.
    const double stairs = count_stairs(steps);
    // Fewer than a dozen readings can all rise by chance, so they must also have an interval above 0.
    const std::size_t min_readings = low > 0 ? 9 : 12;
    if (readings.size() < min_readings || stairs < kMinStairs || !never_falls(readings, sign)) return {low};
    // Wilson and Hilferty's approximation of the lower limit of a Poisson count.
    return {rate * std::pow(1 - 1 / (9 * stairs) - 1.96 / (3 * std::sqrt(stairs)), 3), true};
}

struct Line : Fit {
    double stairs = 0;
};

std::optional<Line> fit_spans(SeriesView readings, std::size_t spans) {
    std::vector<Step> steps = steps_between(low_points(readings, spans, 0));
    if (steps.size() < 2) return std::nullopt;
    // Detrend by the median slope, so that one jump does not tilt the flat spans.
    std::ranges::sort(steps, {}, &Step::rate);
    steps = steps_between(low_points(readings, spans, steps[steps.size() / 2].rate()));
    const Bound up = bound_of(steps, readings, 1);
    const Bound down = bound_of(reversed(steps), readings, -1);
    using enum Fit::Direction;
    const Fit::Direction direction = up.rises ? Rising : down.rises ? Falling : Unclear;
    return Line{{direction, {sum_of(steps).rate(), up.low, -down.low}, length_of(readings)}, count_stairs(steps)};
}

/// A span must cover a whole period of a sawtooth to contain a true minimum, so longer spans are tried too.
std::optional<Line> fit_line(SeriesView readings) {
    constexpr std::size_t kMinReadingsForLongSpans = 32;
    const std::optional<Line> fine = fit_spans(readings, kMaxSpans);
    if (!fine || fine->direction != Fit::Direction::Unclear || readings.size() < kMinReadingsForLongSpans) return fine;
    const std::optional<Line> coarse = fit_spans(readings, kMaxSpans / 2);
    const auto width = [](const Line& line) { return line.rate.high - line.rate.low; };
    // The coarse fit's three steps can agree by chance, so its interval must be three times narrower.
    return coarse && width(*coarse) < width(*fine) / 3 && fine->rate.low < 0 && fine->rate.high > 0 ? coarse : fine;
}

double highest_of(SeriesView readings) { return std::ranges::max(readings, {}, &Reading::bytes).bytes; }

}  // namespace

std::optional<Fit> fit_growth(SeriesView readings) {
    constexpr double kMinChangeOfPace = 1.2;
    if (readings.size() < kMinReadingsToFit) return std::nullopt;
    std::optional<Line> whole = fit_line(readings);
    if (!whole || readings.size() < 2 * kMaxSpans) return whole;
    const SeriesView earlier = readings.first(readings.size() / 2);
    const SeriesView later = readings.subspan(earlier.size());
    const std::optional<Line> early = fit_line(earlier);
    std::optional<Line> late = fit_line(later);
    if (!early || !late) return whole;

    whole->slowing = late->slowing =
        early->rises() && early->rate.value > kMinChangeOfPace * late->rate.value && late->rate.high < early->rate.low;
    const bool has_levelled =
        !whole->rises() && early->stairs >= kMinStairs && late->hidden_rate() < early->rate.value / 8;
    late->slowing |= has_levelled;
    // Late or faster growth must also exceed the earlier high, or it may be one rise of a sawtooth.
    const bool has_quickened = late->rate.low > kMinChangeOfPace * early->rate.value &&
                               later.back().bytes - highest_of(earlier) > late->gain() / 2;
    // One early jump, such as a cache that is loaded, hides a rise that keeps the same pace before and after it. The
    // lower bound leaves that jump out.
    const bool has_kept_pace = !whole->rises() && whole->rate.low > late->rate.value / kMinChangeOfPace &&
                               whole->rate.low < late->rate.value * kMinChangeOfPace;
    return has_levelled || (late->rises() && (late->slowing || has_quickened || has_kept_pace)) ? late : whole;
}

}  // namespace heaptap
