#include "explain/verdict.h"

namespace heaptap {
namespace {

/// Growth below this rate may be warm-up. It counts only once the total gain reaches kShareOfProcess.
constexpr double kBriskRate = 64 << 10;
constexpr double kShareOfProcess = 0.01;
/// `steady` requires that any hidden leak be slower than this, or take at least this long to double the process.
constexpr double kMaxHiddenRate = 32 << 10;
constexpr double kMinSecondsToDouble = 4 * 3600;

/// The growth of a process's findings, summed by category.
struct Growth {
    explicit Growth(const Process& process) {
        for (const Finding& finding : process.findings) {
            const double rate = finding.growth_bytes_per_second.value_or(0);
            is_partly_unknown |=
                !finding.growth_bytes_per_second && finding.kind != MemoryKind::Files && !finding.blocks;
            (finding.ceiling_bytes ? bounded : unbounded) += rate;
            if (finding.kind == MemoryKind::Unreachable || finding.place == uses::kDescriptors) leaked += rate;
            all += {rate, finding.growth_low.value_or(rate), finding.growth_high.value_or(rate)};
        }
    }

    Rate all;
    double unbounded = 0;
    double bounded = 0;
    double leaked = 0;  // lost blocks and descriptors, which cannot be warm-up or a cycle
    bool is_partly_unknown = false;
};

using Reason = Grounds::Reason;

struct Decision {
    Grounds grounds;
    GrowthVerdict verdict = GrowthVerdict::Undecided;
    bool provisional = true;
};

Decision without_enough_looks(const Readings& readings, const Judgement& judgement) {
    if (readings.failure)
        return {.grounds = {.reason = Reason::Unreadable, .name = *readings.failure}, .provisional = false};
    return {{.reason = Reason::TooFewLooks,
             .seconds = kMinSecondsForVerdict,
             .looks = judgement.looks,
             .needed_looks = kMinReadingsToFit}};
}

Decision with_unbounded_growth(const Process& process, const Judgement& judgement, const Growth& growth) {
    const std::optional<std::string>& collector = process.readings->collector;
    const Grounds gained{Reason::Gained, growth.unbounded};
    if (growth.leaked >= growth.unbounded / 2 && !collector) return {gained, GrowthVerdict::Growing, false};
    // A runtime's JIT compiler and collector use more memory as its heap grows.
    const bool is_brisk = growth.unbounded >= kBriskRate && !collector;
    if (!is_brisk && growth.unbounded * judgement.seconds < kShareOfProcess * judgement.charged_bytes)
        return {{Reason::MayBeWarming, growth.unbounded}};
    if (judgement.may_be_cycle) return {{Reason::MayBeCycle, growth.unbounded}};
    // Garbage piles up like a leak until the next full collection.
    const bool may_end = !is_brisk || process.slowing == true || process.readings->collects_garbage == true;
    return {gained, GrowthVerdict::Growing, may_end};
}

Grounds what_hides_most(const Judgement& judgement) {
    if (judgement.garbage_rate >= judgement.hidden_rate / 2) return {Reason::Garbage, *judgement.garbage_rate};
    if (judgement.offset_rate >= judgement.hidden_rate / 2) return {Reason::OffsetGrowth, judgement.offset_rate};
    if (judgement.noisiest && judgement.noisiest->falls()) return {Reason::Shrinks, -judgement.noisiest->rate.value};
    return {Reason::Uneven, judgement.hidden_rate};
}

Decision decision_on(const Process& process, const Judgement& judgement, const Growth& growth) {
    const Readings& readings = *process.readings;
    if (!judgement.has_enough_looks) return without_enough_looks(readings, judgement);
    Decision unbounded = with_unbounded_growth(process, judgement, growth);
    if (growth.unbounded > 0 && (unbounded.verdict == GrowthVerdict::Growing || !readings.collector)) return unbounded;
    if (readings.collector) {
        return {.grounds = {.reason = Reason::CollectedHeap,
                            .bytes_per_second = growth.unbounded,
                            .name = *readings.collector},
                .provisional = growth.unbounded >= kBriskRate};
    }
    if (growth.is_partly_unknown) return {{Reason::AccountUnjudged}};
    const double most_hidden = std::max(kMaxHiddenRate, judgement.charged_bytes / kMinSecondsToDouble);
    if (judgement.hidden_rate > most_hidden) return {what_hides_most(judgement)};
    return {{Reason::NothingGrew, judgement.hidden_rate, judgement.hidden_seconds},
            growth.bounded > 0 ? GrowthVerdict::Filling : GrowthVerdict::Steady,
            judgement.hidden_rate > most_hidden / 4};
}

/// Filling that is too slow to tell from a hidden leak is added to the hidden rate, and not reported as growth.
void set_aside_slight_filling(Process& process, Judgement& judgement) {
    const double bounded = Growth(process).bounded;
    if (bounded >= kMaxHiddenRate / 2) return;
    judgement.hidden_rate += bounded;
    for (Finding& finding : process.findings) {
        if (!finding.ceiling_bytes) continue;
        finding.growth_bytes_per_second = 0;
        finding.growth_low = finding.growth_high = std::nullopt;
        finding.ceiling_bytes.reset();
    }
}

}  // namespace

void decide(Process& process, Judgement judgement) {
    if (judgement.has_enough_looks)
        judgement.hidden_rate = std::max(judgement.hidden_rate, least_gain(Measure::Blocks) / judgement.hidden_seconds);
    set_aside_slight_filling(process, judgement);
    const Growth growth(process);
    if (growth.all.value > 0) {
        double slowing = 0;
        for (const auto& [measure, fit] : judgement.growing) slowing += fit.slowing ? fit.rate.value : 0;
        process.slowing = slowing > growth.all.value / 2;
        process.growth_low = growth.all.low;
        process.growth_high = growth.all.high;
    }
    Decision decision = decision_on(process, judgement, growth);
    process.verdict = decision.verdict;
    process.grounds = std::move(decision.grounds);
    process.provisional = decision.provisional && process.state == ProcessState::Running;
    if (decision.verdict == GrowthVerdict::Steady) process.hidden_growth_bytes_per_second = judgement.hidden_rate;
}

}  // namespace heaptap
