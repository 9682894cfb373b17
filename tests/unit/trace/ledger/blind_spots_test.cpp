#include "trace/ledger/blind_spots.h"

#include <gmock/gmock.h>

namespace heaptap {
namespace {

constexpr std::int64_t kMega = 1 << 20;

Heap heap_of_ten_seconds(Bytes live) {
    return {.traced_seconds = 10,
            .rounding_bytes = 0,
            .allocations = 1000,
            .live_blocks = 1000,
            .live_bytes = live,
            .growth_bytes_per_second = live / 10,
            .sites = {{.live_bytes = live, .live_bytes_error = 1}}};
}

std::vector<std::string> causes(Heap& heap, const TraceCircumstances& trace) {
    std::vector<std::string> notes;
    hold_against_rss(heap, notes, trace);
    std::vector<std::string> found;
    std::ranges::transform(heap.blind_spots, std::back_inserter(found), &BlindSpot::cause);
    return found;
}

RssMovement grown_by(std::int64_t bytes, double rate = 0) {
    return {.anonymous_bytes = static_cast<Bytes>(bytes + kMega), .anonymous_change = bytes, .anonymous_growth = rate};
}

TEST(BlindSpots, GrowthThatLiveBlocksOrTheirPeakAccountForIsNone) {
    Heap leaking = heap_of_ten_seconds(80 * kMega);
    EXPECT_THAT(causes(leaking, {grown_by(100 * kMega, 10 * kMega), 80 * kMega}), testing::IsEmpty());
    Heap after_a_peak = heap_of_ten_seconds(0);
    EXPECT_THAT(causes(after_a_peak, {grown_by(100 * kMega), 90 * kMega}), testing::IsEmpty());
}

TEST(BlindSpots, WhatAFreedPeakLeavesResidentIsNoneUnlessItIsLargeAndKeepsGrowing) {
    Heap leftover = heap_of_ten_seconds(0);
    EXPECT_THAT(causes(leftover, {grown_by(kMega, kMega / 10.0), 6 * kMega}), testing::IsEmpty());
    Heap leaking = heap_of_ten_seconds(0);
    EXPECT_THAT(causes(leaking, {grown_by(10 * kMega, kMega), 80 * kMega}), testing::ElementsAre("untraced_growth"));
}

TEST(BlindSpots, AHeapThatRoseAndWasFreedAtTheExitIsNone) {
    for (const auto& [highest, spots] : {std::pair(8 * kMega, 0), {kMega, 1}}) {
        Heap heap = heap_of_ten_seconds(0);
        const TraceCircumstances trace{grown_by(10 * kMega, kMega), static_cast<Bytes>(highest), {}, false, true};
        EXPECT_EQ(causes(heap, trace).size(), spots);
    }
}

TEST(BlindSpots, UnseenGrowthCountsIfItIsLargeOrSteady) {
    for (const auto& [rss, spots] :
         {std::pair(grown_by(kMega), 0), {grown_by(kMega, kMega / 10.0), 1}, {grown_by(5 * kMega), 1}}) {
        Heap heap = heap_of_ten_seconds(0);
        EXPECT_EQ(std::ranges::count(causes(heap, {rss}), "untraced_growth"), spots) << rss.anonymous_change;
    }
}

TEST(BlindSpots, ASlowStartUpIsNone) {
    for (const auto& [grown, spots] : {std::pair(7 * kMega, 0), {9 * kMega, 1}}) {
        RssMovement rss = grown_by(grown, kMega);
        rss.includes_start_up = true;
        Heap heap = heap_of_ten_seconds(0);
        EXPECT_EQ(causes(heap, {rss}).size(), spots);
    }
}

TEST(BlindSpots, ARuntimeIsNamedAsTheLikelyCause) {
    Heap heap = heap_of_ten_seconds(kMega);
    causes(heap, {.rss = grown_by(50 * kMega), .highest_live_bytes = kMega, .runtime = "Python"});
    EXPECT_EQ(heap.blind_spots.at(0).bytes, 49 * kMega);
    EXPECT_THAT(heap.blind_spots[0].explanation, testing::HasSubstr("Python's own heap"));
    EXPECT_THAT(heap.blind_spots[0].next_step, testing::HasSubstr("--pages"));
}

TEST(BlindSpots, SharedMemoryIsOne) {
    Heap heap = heap_of_ten_seconds(0);
    EXPECT_THAT(causes(heap, {.rss = {.shared_change = 8 * kMega}}), testing::ElementsAre("shared_memory"));
}

TEST(BlindSpots, AnEstimateThatCannotFitLosesItsErrorBar) {
    for (const bool windowed : {false, true}) {
        Heap heap = heap_of_ten_seconds(65 * kMega);
        heap.caveats.windowed = windowed;
        EXPECT_EQ(std::ranges::count(causes(heap, {grown_by(30 * kMega), 65 * kMega}), "exceeds_process"), windowed);
        EXPECT_EQ(heap.sites[0].live_bytes_error.has_value(), !windowed);
    }
}

}  // namespace
}  // namespace heaptap
