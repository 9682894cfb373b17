#include "report/words/verdict_words.h"

#include <fmt/format.h>

#include <cmath>

#include "base/units.h"

namespace heaptap {
namespace {

std::string span_text(double length) {
    constexpr double kMaxSeconds = 1e9;  // a loaded snapshot may hold any value
    return format_duration(std::chrono::seconds(std::llround(std::clamp(length, 0.0, kMaxSeconds))));
}

}  // namespace

std::string verdict_reason_of(const Process& process) {
    using enum Grounds::Reason;
    const Grounds& grounds = process.grounds.value();
    const std::string rate = format_bytes(grounds.bytes_per_second) + "/s";
    const std::string watched = span_text(process.watched_seconds.value_or(0));
    const std::string gained = fmt::format("It gained {} over {}", rate, watched);
    switch (grounds.reason) {
        case Unreadable:
            return fmt::format("Its memory could not be read: {}.", grounds.name);
        case TooFewLooks:
            return fmt::format(
                "It is too early to tell: that takes {} looks over {} or more, and there were {} over {}.",
                grounds.needed_looks, span_text(grounds.seconds), grounds.looks, watched);
        case Gained:
            return gained + ".";
        case MayBeWarming:
            return gained + ", which is as yet too little to tell from warming up.";
        case MayBeCycle:
            return gained +
                   ", but is hardly larger than it has been before, so this may be a cycle that is longer than the "
                   "watch.";
        case CollectedHeap:
            return fmt::format(
                "heaptap cannot read the objects in its {}, and the pages of a collected heap say nothing about a "
                "leak. {}",
                grounds.name,
                grounds.bytes_per_second > 0 ? fmt::format("Outside that heap it gained {}.", rate)
                                             : "Nothing outside that heap was seen to leak.");
        case AccountUnjudged:
            return "Its cgroup's other memory was read too few times to tell whether it grows.";
        case Garbage:
            return fmt::format(
                "Objects that only Python's garbage collector still has change by up to {}. They are cycles if a full "
                "collection frees them, and leaked references if none does.",
                rate);
        case OffsetGrowth:
            return fmt::format(
                "Blocks of some sizes gain {}, while others are freed as fast. That is a leak if it goes on once those "
                "are gone.",
                rate);
        case Shrinks:
            return fmt::format("It shrinks by {}, which would hide a leak.", rate);
        case Uneven:
            return fmt::format("Its memory moves too unevenly for {} to tell: a leak of up to {} could hide in that.",
                               watched, rate);
        case NothingGrew:
            break;
    }
    return fmt::format("Nothing {}. A leak slower than {}, or rarer than once in {}, would not show.",
                       process.verdict == GrowthVerdict::Filling ? "else kept growing" : "kept growing over " + watched,
                       rate, span_text(grounds.seconds));
}

}  // namespace heaptap
