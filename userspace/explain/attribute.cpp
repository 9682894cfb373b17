#include "explain/attribute.h"

#include <set>

#include "growth/series.h"

namespace heaptap {
namespace {

using Parts = std::vector<Attributed>;

constexpr double kMinShareExplained = 0.6;
constexpr double kMinShareOfPart = 0.02;
constexpr std::size_t kReadingsForOwnFit = 8;

/// The history since the last jump larger than the total's whole range. Such a jump means that blocks changed holder.
std::span<const Reading> since_last_jump(const Series& history, double range_of_total) {
    const auto jump =
        std::adjacent_find(history.rbegin(), history.rend(), [&](const Reading& late, const Reading& early) {
            return std::abs(late.bytes - early.bytes) > 1.5 * range_of_total;
        });
    return {jump == history.rend() ? history.begin() : jump.base() - 1, history.end()};
}

/// The total is known to grow, so weaker evidence is enough for a part.
Rate own_rate(std::span<const Reading> history, const Rate& total) {
    if (history.size() < 2 || history.back().seconds <= history.front().seconds) return {};
    const std::optional<Fit> fit = fit_growth(history);
    if (fit && (fit->rises() || fit->rate.low > 0)) return fit->rate;
    const double change = history.back().bytes - history.front().bytes;
    const double rate = fit ? fit->rate.value : change / (history.back().seconds - history.front().seconds);
    const bool counts = rate > total.value * (history.size() < kReadingsForOwnFit ? 0.1 : 0.5);
    return counts ? total.times(rate / total.value) : Rate();
}

void set_growth(Finding& finding, const Rate& rate) {
    finding.growth_bytes_per_second = rate.value;
    finding.growth_low = rate.low;
    finding.growth_high = rate.high;
}

/// The time of the total's last jump, as at the end of a warm-up. The rate leaves such a jump out, but a part that has
/// only a few readings cannot tell it from growth.
double end_of_jumps(const Fit& total, const Series& history) {
    constexpr double kMaxMultipleOfRate = 3;
    const auto jump =
        std::adjacent_find(history.rbegin(), history.rend(), [&](const Reading& late, const Reading& early) {
            return std::abs(late.bytes - early.bytes) >
                   std::max(total.gain(), kMaxMultipleOfRate * total.rate.value * (late.seconds - early.seconds));
        });
    return jump == history.rend() ? 0 : jump->seconds;
}

/// Returns false, and changes nothing, if the parts' own series leave much of the growth unexplained.
bool share_out(const Fit& total, const Series& whole, const std::vector<Attributed*>& parts) {
    const double calm_from = whole.size() < 2 * kReadingsForOwnFit ? end_of_jumps(total, whole) : 0;
    const double range_of_total = range_of(whole);
    std::vector<Rate> rates;
    double sum = 0;
    for (const Attributed* each : parts) {
        const Series& history = each->part.finding.history;
        const auto recent = std::ranges::lower_bound(
            history, history.empty() ? 0 : history.back().seconds - total.seconds, {}, &Reading::seconds);
        const Series stretch(history.end() - recent >= std::ptrdiff_t{kReadingsForOwnFit}
                                 ? recent
                                 : std::ranges::lower_bound(history, calm_from, {}, &Reading::seconds),
                             history.end());
        const Rate rate = own_rate(since_last_jump(stretch, range_of_total), total.rate);
        sum += rates.emplace_back(rate.value >= kMinShareOfPart * total.rate.value ? rate : Rate()).value;
    }
    if (sum < kMinShareExplained * total.rate.value) return false;
    for (std::size_t index = 0; index < parts.size(); index++) {
        if (rates[index].value == 0) continue;
        const Rate own = rates[index].times(total.rate.value / sum);
        const Rate share = total.rate.times(rates[index].value / sum);
        set_growth(parts[index]->part.finding,
                   {share.value, std::min(own.low, share.low), std::max(own.high, share.high)});
    }
    return true;
}

std::vector<Attributed*> parts_of(Parts& parts, std::initializer_list<Measure> measures) {
    std::vector<Attributed*> chosen;
    for (Attributed& each : parts) {
        if (std::ranges::count(measures, each.part.measure) != 0) chosen.push_back(&each);
    }
    return chosen;
}

/// Merges all parts of `measure` into one finding, for growth that is spread over many small or short-lived parts.
void merge(Parts& parts, Measure measure, const Fit& fit, const Series& history) {
    const std::vector<Attributed*> members = parts_of(parts, {measure});
    if (members.size() == 1) return set_growth(members[0]->part.finding, fit.rate);
    Part all{.measure = measure,
             .finding = {.kind = measure == Measure::Lost ? MemoryKind::Unreachable : MemoryKind::Held}};
    Bytes largest = 0;
    for (Attributed* each : members) {
        const Finding& finding = each->part.finding;
        all.finding.bytes += finding.bytes;
        if (finding.blocks) all.finding.blocks = all.finding.blocks.value_or(0) + *finding.blocks;
        if (finding.bytes > std::exchange(largest, std::max(largest, finding.bytes))) all.finding.kind = finding.kind;
        std::ranges::move(each->part.samples, std::back_inserter(all.samples));
    }
    all.finding.facts = {.form = FindingFacts::Form::Merged, .count = members.size()};
    for (const Reading& reading : history) append(all.finding.history, reading, kMaxReadingsOfPart);
    set_growth(all.finding, fit.rate);
    std::erase_if(parts, [&](const Attributed& each) { return each.part.measure == measure; });
    parts.push_back({std::move(all)});
}

void attribute_blocks(const Readings& readings, const Judgement& judgement, Parts& parts) {
    const auto is_by_holder = [](const Attributed& each) { return each.part.finding.blocks.has_value(); };
    const auto list_by_size = [&] {
        std::erase_if(parts, is_by_holder);
        for (const Part& part : readings.size_classes) parts.push_back({part});
    };
    const auto all = judgement.growing.find(Measure::Blocks);
    const auto lost = judgement.growing.find(Measure::Lost);
    const auto none = judgement.growing.end();
    const bool has_holders = std::ranges::any_of(parts, is_by_holder);
    if (!has_holders) list_by_size();
    const Series& history = judgement.series_of(Measure::Blocks, readings);
    for (Attributed* garbage : parts_of(parts, {Measure::Garbage})) {
        if (!judgement.garbage_rate) garbage->part.measure = Measure::Blocks;
    }
    // Lost blocks may grow faster than all blocks together, since frees elsewhere offset only the latter.
    if (lost != none && has_holders && (all == none || all->second.rate.value < 0.9 * lost->second.rate.value)) {
        const Series& lost_history = readings.total(Measure::Lost);
        if (!share_out(lost->second, lost_history, parts_of(parts, {Measure::Lost})))
            merge(parts, Measure::Lost, lost->second, lost_history);
        return;
    }
    if (all == none || share_out(all->second, history, parts_of(parts, {Measure::Blocks, Measure::Lost}))) return;
    const bool tries_sizes = has_holders && !judgement.garbage_rate;
    if (tries_sizes) list_by_size();
    if (!tries_sizes || !share_out(all->second, history, parts_of(parts, {Measure::Blocks})))
        merge(parts, Measure::Blocks, all->second, history);
}

/// Shared memory that this process maps in full, while it touches almost none of the new pages.
bool is_filled_by_others(const Part& part) {
    return part.measure == Measure::Shared && !part.mapped.empty() &&
           part.mapped.back().bytes >= static_cast<double>(part.finding.bytes) &&
           change_of(part.touched) < change_of(part.finding.history) / 50;
}

/// A fixed-size mapping can only fill up. But a nearly full one may be the latest of many, so it sets no ceiling.
std::optional<Bytes> ceiling_of(const Part& part, double seconds) {
    constexpr Bytes kMinShareOfRoom = 16;
    const Finding& finding = part.finding;
    if (!part.room_bytes || finding.growth_bytes_per_second.value_or(0) <= 0) return std::nullopt;
    const bool has_fixed_size = change_of(part.mapped) < *finding.growth_bytes_per_second * seconds / 4;
    const bool is_pool = (part.measure == Measure::Mappings || part.measure == Measure::Shared) && has_fixed_size;
    const bool has_room = *part.room_bytes >= part.region_bytes.value_or(0) / kMinShareOfRoom;
    if (part.measure != Measure::Copies && !(is_pool && (has_room || part.measure == Measure::Shared)))
        return std::nullopt;
    return finding.bytes + *part.room_bytes;
}

}  // namespace

std::vector<Attributed> attribute(const Readings& readings, const Judgement& judgement) {
    Parts parts;
    for (const Part& part : readings.parts) parts.push_back({part});
    attribute_blocks(readings, judgement, parts);
    for (const auto& [measure, fit] : judgement.growing) {
        if (measure == Measure::Blocks || measure == Measure::Lost) continue;
        const Series& history = readings.total(measure);
        if (!share_out(fit, history, parts_of(parts, {measure}))) merge(parts, measure, fit, history);
    }
    for (auto& [part, by_others] : parts) {
        Finding& finding = part.finding;
        by_others = finding.growth_bytes_per_second > 0 && is_filled_by_others(part);
        if (by_others) finding.growth_bytes_per_second = finding.growth_low = finding.growth_high = std::nullopt;
        finding.ceiling_bytes = ceiling_of(part, judgement.seconds);
        const bool is_judged = part.measure != Measure::Collected && part.measure != Measure::Garbage;
        if (judgement.has_enough_looks && is_judged && !finding.growth_bytes_per_second)
            finding.growth_bytes_per_second = 0;
    }
    return parts;
}

}  // namespace heaptap
