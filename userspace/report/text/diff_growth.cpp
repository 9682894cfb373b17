#include "report/text/diff_growth.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr const char* kExplainAgain = "save a longer watch with `heaptap explain -d 2m -o FILE`";

std::string per_second_text(double rate) { return size_text(rate) + "/s"; }

/// What follows `was` or `is now`.
std::string growth_state_text(const GrowthSide& side) {
    if (!side.verdict) return "not watched for growth";
    if (side.verdict == GrowthVerdict::Undecided) return "undecided";
    if (side.verdict == GrowthVerdict::Steady) {
        return side.hidden ? fmt::format("steady (a leak under {} could hide)", per_second_text(*side.hidden))
                           : "steady";
    }
    if (!side.rate) return "growing at an unknown rate";
    const std::string rate = per_second_text(*side.rate);
    return side.verdict == GrowthVerdict::Filling ? "filling up to a ceiling by " + rate : "growing by " + rate;
}

GateVerdict cannot_tell(std::uint64_t allowed, const std::string& why) {
    return {GateVerdict::Result::Undecided, allowed, "cannot tell whether it still grows: " + why};
}

std::string why_no_rate(const GrowthSide& side, std::string_view name) {
    return fmt::format("in the {} snapshot it is {}; {}", name, growth_state_text(side), kExplainAgain);
}

/// The upper bound of the leak rate in one snapshot. Filling is no leak.
double fastest_leak(const GrowthSide& side) {
    if (side.verdict == GrowthVerdict::Growing) return side.high.value_or(side.rate.value_or(0));
    return side.hidden.value_or(0);
}

/// Whether a leak as fast as the old one could be hiding in the new watch.
bool could_hide_old_leak(const GrowthDiff& growth) {
    const auto& [before, after] = growth.sides;
    return before.verdict == GrowthVerdict::Growing && before.rate && fastest_leak(after) >= *before.rate;
}

GateVerdict too_short_to_tell(const GrowthDiff& growth, std::uint64_t allowed) {
    return cannot_tell(allowed, fmt::format("the new watch leaves room for a leak of {}; {}",
                                            per_second_text(fastest_leak(growth.sides[1])), kExplainAgain));
}

}  // namespace

std::string growth_headline(const GrowthDiff& growth) {
    const auto& [before, after] = growth.sides;
    const Process* named = before.verdict ? before.explanation.decisive : after.explanation.decisive;
    const bool still = before.verdict == after.verdict && after.verdict != GrowthVerdict::Filling;
    const auto length = [](const GrowthSide& side) {
        return side.watched_seconds ? format_duration(from_seconds(*side.watched_seconds)) : "an unknown time";
    };
    std::string text = fmt::format("{} was {}, and is {} {}.\n", named != nullptr ? printable(named->comm) : "It",
                                   growth_state_text(before), still ? "still" : "now", growth_state_text(after));
    if (growth.both_watched())
        text += fmt::format("It was watched for {}, and then for {}.\n", length(before), length(after));
    return text;
}

GateVerdict judge_growth(const GrowthDiff& growth, const DiffLimit& limit, bool allow_incomplete) {
    const auto& [before, after] = growth.sides;
    const std::uint64_t allowed =
        limit.allowed_rise({.before = static_cast<std::uint64_t>(std::max(before.rate.value_or(0), 0.0))});
    if (!after.rate) return cannot_tell(allowed, why_no_rate(after, "new"));
    if (!before.rate && limit.percent) return cannot_tell(allowed, why_no_rate(before, "old"));
    const auto most = static_cast<double>(allowed);
    if (after.verdict == GrowthVerdict::Growing && *after.rate > most) {
        return {GateVerdict::Result::Exceeded, allowed,
                fmt::format("it grows by {}, which is over the limit of {}{}", per_second_text(*after.rate),
                            per_second_text(most),
                            limit.percent ? fmt::format(" ({:g}% of the old rate)", *limit.percent) : "")};
    }
    // No watch can prove a rate of 0, so a limit of 0 requires only that the old leak would have been detected.
    if (allowed > 0 ? fastest_leak(after) > most : could_hide_old_leak(growth))
        return too_short_to_tell(growth, allowed);
    if (allow_incomplete) return {GateVerdict::Result::Passed, allowed};
    if (!before.rate)
        return cannot_tell(allowed,
                           why_no_rate(before, "old") + ", or judge the new one alone with --allow-incomplete");
    if (growth.left_out.empty()) return {GateVerdict::Result::Passed, allowed};
    return cannot_tell(allowed, fmt::format("{} grew, and has no verdict in the new snapshot; pick other programs with "
                                            "--comm, or judge what was seen with --allow-incomplete",
                                            process_title(*growth.left_out.front())));
}

std::optional<GateVerdict> object_to_passing(const GrowthDiff& growth, std::uint64_t allowed) {
    const auto& [before, after] = growth.sides;
    if (after.verdict == GrowthVerdict::Growing) {
        return GateVerdict{GateVerdict::Result::Exceeded, allowed,
                           fmt::format("in the new snapshot it is {}; to allow a rate, give --metric growth",
                                       growth_state_text(after))};
    }
    if (after.verdict == GrowthVerdict::Undecided || (!after.verdict && before.verdict == GrowthVerdict::Growing))
        return cannot_tell(allowed, why_no_rate(after, "new"));
    if (could_hide_old_leak(growth)) return too_short_to_tell(growth, allowed);
    return std::nullopt;
}

}  // namespace heaptap
