#include "trace/ledger/blind_spots.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace heaptap {
namespace {

constexpr double kMebibyte = 1 << 20;
// Stacks, allocator metadata and a huge page or two come and go in any process.
constexpr double kMinUnseenBytes = 4 * kMebibyte;
constexpr double kMinUnseenBytesWithStartUp = 8 * kMebibyte;
constexpr double kMinSteadilyUnseenBytes = kMebibyte / 2;
constexpr double kAssumedRoundingPerBlock = 32;

/// The memory used for each requested byte, including the allocator's rounding.
double footprint_ratio(const Heap& heap) {
    if (heap.live_bytes == 0) return 1;
    const double rounding = heap.rounding_bytes ? static_cast<double>(*heap.rounding_bytes)
                                                : kAssumedRoundingPerBlock * static_cast<double>(heap.live_blocks);
    return 1 + rounding / static_cast<double>(heap.live_bytes);
}

/// The growth of private memory that the probes did not see, if they saw less than half.
std::optional<double> unseen_growth(const Heap& heap, const TraceCircumstances& trace) {
    const auto grown = static_cast<double>(trace.rss.anonymous_change);
    const double unseen = grown - static_cast<double>(heap.live_bytes) * footprint_ratio(heap);
    // Compare with the peak, since an allocator keeps memory after a peak, and the probes saw that peak.
    const double highest = static_cast<double>(trace.highest_live_bytes) * footprint_ratio(heap);
    const double floor = trace.rss.includes_start_up ? kMinUnseenBytesWithStartUp : kMinUnseenBytes;
    if (grown - highest >= floor && highest < grown / 2) return unseen;

    // Many programs free everything just before they exit, which leaves RSS rising and the heap at 0.
    if (trace.image_ended && highest >= grown / 2) return std::nullopt;

    const double rate = trace.rss.anonymous_growth.value_or(0);
    const bool steady = rate * heap.traced_seconds.value_or(0) >= kMinSteadilyUnseenBytes;
    const bool unmatched =
        heap.growth_bytes_per_second && *heap.growth_bytes_per_second * footprint_ratio(heap) < rate / 2;
    // A little of a peak's memory stays resident after it is freed, and on a busy machine a start-up looks steady.
    const bool small_growth_counts = grown > highest && !trace.rss.includes_start_up;
    const bool matters =
        unseen >= (small_growth_counts ? std::clamp(grown / 2, kMinSteadilyUnseenBytes, floor) : floor);
    return steady && unmatched && matters ? std::optional(unseen) : std::nullopt;
}

/// Whether this is a brief command that was traced from start to end and never called malloc, so that its 0 is correct.
bool has_no_heap(const Heap& heap, const TraceCircumstances& trace) {
    constexpr double kMaxSeconds = 5;
    return heap.from_start && trace.image_ended && heap.allocations == 0 && heap.traced_seconds < kMaxSeconds;
}

std::string likely_cause(const Heap& heap, const TraceCircumstances& trace) {
    if (!heap.blind_spots.empty()) return "the gap in the probes that is named beside this";
    if (trace.runtime) return fmt::format("{}'s own heap, which does not come from malloc", *trace.runtime);
    if (heap.caveats.windowed) return "large blocks or bursts between the probes' windows, or memory from mmap";
    if (heap.allocations == 0)
        return "mmap, thread stacks, older blocks being filled, or an allocator that was not recognised";
    return "mmap, thread stacks, older blocks being filled, or fragmentation";
}

BlindSpot untraced_growth(const Heap& heap, const TraceCircumstances& trace, double unseen) {
    std::string next_step = trace.follows_pages
                                ? "The page figures show which code first touched that memory"
                                : "Trace again with --pages, which shows the code that first touches that memory";
    if (heap.caveats.windowed) next_step += "; --budget off sees every call, at a cost";
    return {.cause = "untraced_growth",
            .bytes = static_cast<Bytes>(unseen),
            .explanation = fmt::format(
                "Private memory grew by {}, and the probes cannot see the cause of {} of that. It is likely {}.",
                format_bytes(static_cast<double>(trace.rss.anonymous_change)), format_bytes(unseen),
                likely_cause(heap, trace)),
            .next_step = next_step + '.'};
}

BlindSpot shared_growth(const RssMovement& rss) {
    return {
        .cause = "shared_memory",
        .bytes = rss.shared_change,
        .explanation = fmt::format(
            "It touched {} more of shared memory, which malloc does not hand out, so the probes cannot see the cause.",
            format_bytes(static_cast<double>(rss.shared_change))),
        .next_step = "`pmap -x PID` shows which mapping it is, and --pages the code that touches it."};
}

BlindSpot impossible_estimate(const Heap& heap, const RssMovement& rss) {
    return {
        .cause = "exceeds_process",
        .bytes = heap.live_bytes - rss.anonymous_bytes,
        .explanation = fmt::format(
            "The estimate of {} live is more than the {} of private memory that the process has. Unless those "
            "blocks are untouched or swapped out, the windows were not typical of the time between them.",
            format_bytes(static_cast<double>(heap.live_bytes)), format_bytes(static_cast<double>(rss.anonymous_bytes))),
        .next_step = "Take the size from the change in RSS, or measure it with --budget off."};
}

}  // namespace

void hold_against_rss(Heap& heap, std::vector<std::string>& notes, const TraceCircumstances& trace) {
    const RssMovement& rss = trace.rss;
    if (const auto unseen = unseen_growth(heap, trace)) {
        const BlindSpot spot = untraced_growth(heap, trace, *unseen);
        if (has_no_heap(heap, trace)) {
            notes.push_back(spot.explanation + ' ' + spot.next_step);
        } else {
            heap.blind_spots.push_back(spot);
        }
    }
    if (static_cast<double>(rss.shared_change) >= kMinUnseenBytes && rss.shared_change > rss.anonymous_change)
        heap.blind_spots.push_back(shared_growth(rss));
    // Without windows, every sampled block is known to be live even if not resident, so the total may exceed RSS.
    if (heap.caveats.windowed && heap.live_bytes > rss.anonymous_bytes) {
        heap.blind_spots.push_back(impossible_estimate(heap, rss));
        for (Site& site : heap.sites) site.live_bytes_error = site.allocated_bytes_error = std::nullopt;
    }
}

}  // namespace heaptap
