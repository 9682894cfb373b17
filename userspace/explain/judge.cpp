#include "explain/judge.h"

#include <cmath>

#include "growth/series.h"

namespace heaptap {
namespace {

constexpr std::size_t kLooksWithoutCounter = 16;
constexpr double kLongEnoughSeconds = 0.9 * kLongWatchSeconds;
constexpr double kSecondsBeyondAnyCycle = 600;

bool is_in_private_rss(Measure measure) { return measure <= Measure::Runtime; }

bool rises_enough(const std::optional<Fit>& fit, Measure measure) {
    return fit && fit->rises() && fit->gain() >= least_gain(measure);
}

void add_hidden(Judgement& judgement, const Fit& fit) {
    judgement.hidden_rate += fit.hidden_rate();
    if (fit.hidden_rate() > 0) judgement.hidden_seconds = std::min(judgement.hidden_seconds, fit.seconds);
    if (!judgement.noisiest || fit.hidden_rate() > judgement.noisiest->hidden_rate()) judgement.noisiest = fit;
}

double private_growth(const Judgement& judgement) {
    double rate = 0;
    for (const auto& [measure, fit] : judgement.growing) rate += is_in_private_rss(measure) ? fit.rate.value : 0;
    return rate;
}

/// A large heap allows too few looks for a narrow confidence interval, or to see the slope change. The kernel's RSS
/// counter is read far more often, so its fit is used for a total that has changed by about as much.
void judge_by_counter(const Readings& readings, Judgement& judgement) {
    const Series& counted = readings.total(Measure::Counter);
    const std::optional<Fit> counter = fit_growth(counted);
    if (!counter || readings.collector || (private_growth(judgement) > 0 && !counter->slowing)) return;
    const double counted_rate = change_of(counted) / seconds_of(counted);
    for (const Total& total : readings.totals) {
        if (!is_in_private_rss(total.measure) || total.history.size() < 2 || !rises_enough(counter, total.measure))
            continue;
        const double share = change_of(total.history) / seconds_of(total.history) / counted_rate;
        if (share < 0.7 || share > 1.5) continue;
        judgement.growing[total.measure] = *counter;
        judgement.has_enough_looks = true;
        return;
    }
    // With so few looks, the counter's upper bound also counts as possible hidden growth.
    if (judgement.looks < kLooksWithoutCounter / 2)
        judgement.hidden_rate = std::max(judgement.hidden_rate, counter->rate.high);
}

/// Growth of the allocator's free memory counts only as far as total private memory grows too.
void judge_allocator(const Readings& readings, Judgement& judgement) {
    const std::optional<Fit> whole = fit_growth(readings.total(Measure::Private));
    if (!whole || !whole->rises()) return;
    const double rest = whole->rate.value - private_growth(judgement) - judgement.garbage_rate.value_or(0);
    std::optional<Fit> free = fit_growth(readings.total(Measure::Allocator));
    if (free && free->rises()) free->rate = free->rate.times(std::clamp(rest / free->rate.value, 0.0, 1.0));
    if (rises_enough(free, Measure::Allocator)) {
        judgement.growing[Measure::Allocator] = *free;
    } else {
        judgement.hidden_rate = std::max(judgement.hidden_rate, rest);
    }
}

/// A queue that drains hides a leak of the same rate in the total, but not in the size classes.
void judge_offset_growth(const Readings& readings, Judgement& judgement) {
    for (const Part& size_class : readings.size_classes) {
        const std::optional<Fit> fit = fit_growth(size_class.finding.history);
        if (rises_enough(fit, Measure::Blocks)) judgement.offset_rate += fit->rate.value;
    }
    judgement.hidden_rate = std::max(judgement.hidden_rate, judgement.offset_rate);
}

/// Garbage grows like a leak until the next full collection, and a leaked reference looks like garbage. So it counts as
/// growth only after accumulating for a long watch; until then, this returns its rate.
std::optional<double> rate_of_young_garbage(const Readings& readings) {
    const Series& garbage = readings.total(Measure::Garbage);
    if (range_of(garbage) < std::max(least_gain(Measure::Blocks), range_of(readings.total(Measure::Blocks)) / 4))
        return std::nullopt;
    const std::optional<Fit> fit = fit_growth(garbage);
    const double rate = fit ? fit->rate.value : change_of(garbage) / seconds_of(garbage);
    if ((!fit || fit->rises()) && rate > 0 && garbage.back().bytes / rate >= kLongEnoughSeconds) return std::nullopt;
    return fit && !fit->rises() ? fit->hidden_rate() : std::abs(rate);
}

/// Whether much of the growth is in a part whose size and rate imply that it has grown for most of the process's life.
bool has_grown_from_start(const Readings& readings, const Judgement& judgement) {
    const auto is_old = [&](const Part& part) {
        const std::optional<Fit> fit = fit_growth(part.finding.history);
        return fit && fit->rate.value >= private_growth(judgement) / (fit->rises() ? 4 : 2) &&
               part.finding.history.back().bytes / fit->rate.value >= (readings.age_seconds + judgement.seconds) / 2;
    };
    const auto is_old_mapping = [&](const Part& part) { return !part.finding.blocks && is_old(part); };
    return std::ranges::any_of(readings.size_classes, is_old) || std::ranges::any_of(readings.parts, is_old_mapping);
}

bool may_be_cycle(const Readings& readings, const Judgement& judgement) {
    double other_rate = 0;
    for (const auto& [measure, fit] : judgement.growing) other_rate += is_in_private_rss(measure) ? 0 : fit.rate.value;
    const double rate = private_growth(judgement);
    if (other_rate >= rate / 2 || judgement.seconds >= kSecondsBeyondAnyCycle) return false;
    // Garbage alone may have made the earlier peak.
    const double garbage = judgement.garbage_rate ? range_of(readings.total(Measure::Garbage)) : 0;
    const double beyond_peak =
        change_of(readings.total(Measure::Private)) + garbage - static_cast<double>(readings.below_peak_bytes);
    if (beyond_peak > rate * judgement.seconds / 4) return false;
    return judgement.seconds < kLongEnoughSeconds || !has_grown_from_start(readings, judgement);
}

}  // namespace

double least_gain(Measure measure) {
    constexpr double kKibibyte = 1024;
    if (measure == Measure::Lost) return 32 * kKibibyte;
    if (measure == Measure::Descriptors) return 64 * kKibibyte;
    return (measure == Measure::Allocator ? 2048 : 128) * kKibibyte;
}

bool may_be_rising(const Series& history, double least_gain) {
    constexpr double kClearGain = 8;
    if (history.size() < kMinReadingsToFit) return false;
    const double gain = std::ranges::min(std::span(history).last(2), {}, &Reading::bytes).bytes - history.front().bytes;
    if (gain < least_gain / 2) return false;
    const std::optional<Fit> fit = fit_growth(history);
    return gain >= kClearGain * least_gain || (fit && fit->rises());
}

Judgement judge(const Readings& readings) {
    const Series& whole = readings.total(Measure::Private);
    Judgement judgement{.seconds = seconds_of(whole), .looks = whole.size(), .has_enough_looks = !whole.empty()};
    judgement.hidden_seconds = judgement.seconds;
    judgement.garbage_rate = rate_of_young_garbage(readings);
    for (const Total& total : readings.totals) {
        const Measure measure = total.measure;
        if (total.history.empty() || measure > Measure::Collected) continue;
        if (measure != Measure::Lost) judgement.charged_bytes += total.history.back().bytes;
        if (measure == Measure::Allocator || measure == Measure::Collected) continue;
        const std::optional<Fit> fit = fit_growth(judgement.series_of(measure, readings));
        if (rises_enough(fit, measure)) {
            judgement.growing[measure] = *fit;
        } else if (measure != Measure::Lost) {
            judgement.has_enough_looks &= fit.has_value();
            if (fit) add_hidden(judgement, *fit);
        }
    }
    judgement.has_enough_looks |= !judgement.growing.empty();
    judgement.hidden_rate += judgement.garbage_rate.value_or(0);
    // The kernel's counter includes garbage, so it is no substitute while garbage is left out.
    if (judgement.looks < kLooksWithoutCounter && !judgement.garbage_rate) judge_by_counter(readings, judgement);
    if (!judgement.growing.contains(Measure::Allocator)) judge_allocator(readings, judgement);
    if (!judgement.growing.contains(Measure::Blocks)) judge_offset_growth(readings, judgement);
    judgement.has_enough_looks &= judgement.seconds >= kMinSecondsForVerdict;
    if (!judgement.has_enough_looks) judgement.growing.clear();
    judgement.may_be_cycle = may_be_cycle(readings, judgement);
    return judgement;
}

}  // namespace heaptap
