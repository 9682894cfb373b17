#include "explain/verdict.h"

#include <fmt/format.h>

#include <cmath>

#include "base/units.h"

namespace heaptap {
namespace {

/// Warming up goes about as fast as this, so slower growth takes more time to tell, or must be large beside the
/// process.
constexpr double kBriskRate = 64 << 10;
constexpr double kShareOfProcess = 0.01;
/// `steady` needs a leak that could hide to be slower than this, or to take this long to double the process.
constexpr double kMaxHiddenRate = 32 << 10;
constexpr double kMinSecondsToDouble = 4 * 3600;

std::string span_text(double length) { return format_duration(std::chrono::seconds(std::llround(length))); }
std::string per_second(double rate) { return format_bytes(rate) + "/s"; }

/// The growth of a process's findings, by what it means.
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
    double leaked = 0;  // the part that cannot be warming up, nor come back
    bool is_partly_unknown = false;
};

struct Decision {
    GrowthVerdict verdict = GrowthVerdict::Undecided;
    std::string reason;
    bool provisional = true;
};

Decision without_enough_looks(const Readings& readings, const Judgement& judgement) {
    if (readings.failure)
        return {.reason = fmt::format("Its memory could not be read: {}.", *readings.failure), .provisional = false};
    return {.reason = fmt::format(
                "It is too early to tell: that takes {} looks over {} or more, and there were {} over {}.",
                kMinReadingsToFit, span_text(kMinSecondsForVerdict), judgement.looks, span_text(judgement.seconds))};
}

Decision with_unbounded_growth(const Process& process, const Judgement& judgement, const Growth& growth) {
    const std::optional<std::string>& collector = process.readings->collector;
    const std::string gained =
        fmt::format("It gained {} over {}", per_second(growth.unbounded), span_text(judgement.seconds));
    if (growth.leaked >= growth.unbounded / 2 && !collector) return {GrowthVerdict::Growing, gained + ".", false};
    // A runtime's compiler and collector take memory of their own, in step with its heap.
    const bool is_brisk = growth.unbounded >= kBriskRate && !collector;
    if (!is_brisk && growth.unbounded * judgement.seconds < kShareOfProcess * judgement.charged_bytes)
        return {.reason = gained + ", which is as yet too little to tell from warming up."};
    if (judgement.may_be_cycle) {
        return {.reason = gained +
                          ", but is hardly larger than it has been before, so this may be a cycle that is "
                          "longer than the watch."};
    }
    // Garbage piles up like a leak until the next full collection.
    const bool may_end = !is_brisk || process.slowing == true || process.readings->collects_garbage == true;
    return {GrowthVerdict::Growing, gained + ".", may_end};
}

Decision with_too_much_hidden(const Judgement& judgement) {
    const std::string hidden = per_second(judgement.hidden_rate);
    if (judgement.garbage_rate >= judgement.hidden_rate / 2) {
        return {.reason = fmt::format("Objects that only Python's garbage collector still has change by up to {}. They "
                                      "are cycles if a full collection frees them, and leaked references if none does.",
                                      per_second(*judgement.garbage_rate))};
    }
    if (judgement.offset_rate >= judgement.hidden_rate / 2) {
        return {.reason =
                    fmt::format("Blocks of some sizes gain {}, while others are freed as fast. That is a leak if it "
                                "goes on once those are gone.",
                                per_second(judgement.offset_rate))};
    }
    if (judgement.noisiest && judgement.noisiest->falls()) {
        return {.reason = fmt::format("It shrinks by {}, which would hide a leak.",
                                      per_second(-judgement.noisiest->rate.value))};
    }
    return {.reason =
                fmt::format("Its memory moves too unevenly for {} to tell: a leak of up to {} could hide in that.",
                            span_text(judgement.seconds), hidden)};
}

Decision decision_on(const Process& process, const Judgement& judgement, const Growth& growth) {
    const Readings& readings = *process.readings;
    if (!judgement.has_enough_looks) return without_enough_looks(readings, judgement);
    Decision unbounded = with_unbounded_growth(process, judgement, growth);
    if (growth.unbounded > 0 && (unbounded.verdict == GrowthVerdict::Growing || !readings.collector)) return unbounded;
    if (readings.collector) {
        return {.reason = fmt::format(
                    "heaptap cannot read the objects in its {}, and the pages of a collected heap say "
                    "nothing about a leak. {}",
                    *readings.collector,
                    growth.unbounded > 0 ? fmt::format("Outside that heap it gained {}.", per_second(growth.unbounded))
                                         : "Nothing outside that heap was seen to leak."),
                .provisional = growth.unbounded >= kBriskRate};
    }
    if (growth.is_partly_unknown)
        return {.reason = "Its cgroup's other memory was read too few times to tell whether it grows."};
    const double most_hidden = std::max(kMaxHiddenRate, judgement.charged_bytes / kMinSecondsToDouble);
    if (judgement.hidden_rate > most_hidden) return with_too_much_hidden(judgement);
    const bool provisional = judgement.hidden_rate > most_hidden / 4;
    const std::string limits = fmt::format("A leak slower than {}, or rarer than once in {}, would not show.",
                                           per_second(judgement.hidden_rate), span_text(judgement.hidden_seconds));
    if (growth.bounded > 0) return {GrowthVerdict::Filling, "Nothing else kept growing. " + limits, provisional};
    return {GrowthVerdict::Steady,
            fmt::format("Nothing kept growing over {}. {}", span_text(judgement.seconds), limits), provisional};
}

/// What fills up no faster than a leak could hide is counted among what could hide.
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
    process.verdict_reason = std::move(decision.reason);
    process.provisional = decision.provisional && process.state == ProcessState::Running;
    if (decision.verdict == GrowthVerdict::Steady) process.hidden_growth_bytes_per_second = judgement.hidden_rate;
}

}  // namespace heaptap
