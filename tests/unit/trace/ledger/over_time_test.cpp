#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "trace/ledger/rss_history.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;

constexpr Instant kBegin{1h};

std::optional<double> growth_of(int length, const std::function<double(double)>& level_at) {
    TrendClock clock(kBegin, 125ms);
    Trend trend;
    for (Instant time = kBegin; time <= kBegin + std::chrono::seconds(length); time += 125ms) {
        if (!clock.due(time)) continue;
        trend.record(clock, level_at(seconds(time - kBegin)));
        clock.tick();
    }
    return trend.growth(clock);
}

TEST(Trend, ALeakGrowsAtItsRateHoweverLongTheTrace) {
    for (const int length : {3, 60, 1000, 20000}) {
        EXPECT_NEAR(growth_of(length, [](double time) { return 1000 * time; }).value(), 1000, 1) << length;
    }
}

TEST(Trend, ReadingsOfAStalledTracerAreBridged) {
    TrendClock clock(kBegin, 125ms);
    Trend trend;
    for (Instant time = kBegin; time <= kBegin + 14s; time += 125ms) {
        const bool stalled = time > kBegin + 3s && time <= kBegin + 13s;
        for (; clock.due(time); clock.tick()) trend.record(clock, 1000 * (stalled ? 3 : seconds(time - kBegin)));
        if (time == kBegin + 13s) clock.discard_since(kBegin + 3s);
    }
    EXPECT_NEAR(trend.growth(clock).value(), 1000, 10);
}

TEST(Trend, ALeakInRareStepsGrowsToo) {
    EXPECT_NEAR(growth_of(60, [](double time) { return 5000 * std::floor(time / 5); }).value(), 1000, 150);
}

TEST(Trend, ChurnACacheThatHasFilledAndAPileThatIsGoneDoNot) {
    EXPECT_EQ(growth_of(60, [](double time) { return 1e6 * std::fmod(time, 3.3); }), 0);
    EXPECT_EQ(growth_of(60, [](double time) { return 1e6 * std::min(time, 40.0); }), 0);
    EXPECT_EQ(growth_of(60, [](double time) { return time < 36 ? 1e6 * time : 0; }), 0);
    EXPECT_EQ(growth_of(60, [](double) { return 0; }), 0);
}

TEST(Trend, AShortTraceDoesNotTell) {
    EXPECT_EQ(growth_of(1, [](double time) { return time; }), std::nullopt);
}

TEST(Timeline, ASpikeSurvivesAnyNumberOfMerges) {
    TimelineRecorder recorder(kBegin, 10ms, 64);
    recorder.set(TimelineRecorder::kLiveBytes, kBegin, 10);
    recorder.set(TimelineRecorder::kLiveBytes, kBegin + 5s, 9000);
    recorder.set(TimelineRecorder::kLiveBytes, kBegin + 5s + 1ms, 20);
    const Timeline timeline = recorder.finish(kBegin + 24h);
    EXPECT_LE(timeline.points.size(), 64U);
    EXPECT_GE(timeline.interval_seconds * static_cast<double>(timeline.points.size()), 86400);
    EXPECT_EQ(timeline.points.front().live_bytes, 9000U);
    EXPECT_EQ(timeline.points.back().live_bytes, 20U);
    EXPECT_EQ(timeline.points.back().rss_bytes, std::nullopt);
}

TEST(Timeline, BytesOfAGapAreSpreadOverIt) {
    TimelineRecorder recorder(kBegin, 10ms, 64);
    recorder.set(TimelineRecorder::kLiveBytes, kBegin, 0);
    recorder.spread_allocated(kBegin + 5ms, kBegin + 25ms, 200);
    const Timeline timeline = recorder.finish(kBegin + 50ms);
    EXPECT_DOUBLE_EQ(*timeline.points.at(0).allocated_bytes_per_second, 5000);
    EXPECT_DOUBLE_EQ(*timeline.points.at(1).allocated_bytes_per_second, 10000);
}

RssChange change_with(Bytes anonymous, Bytes live) {
    TimelineRecorder timeline(kBegin, 10ms, 64);
    RssHistory history(kBegin, 1s, timeline);
    history.record(kBegin, {.anonymous = 1000, .file = 500, .max = 1500});
    history.record(kBegin + 1s, {.anonymous = anonymous, .file = 400, .shared = 50, .max = 9000});
    Process process{.heap = Heap{.live_bytes = live}};
    history.describe(process);
    return process.rss_change.value();
}

TEST(RssHistory, WhatTheAllocatorHoldsIsNotLiveHeap) {
    EXPECT_EQ(change_with(5000, 300), (RssChange{3950, 300, 3700, -100, 50, 0}));
}

TEST(RssHistory, LiveBlocksThatAddedNoRssAreUnexplained) {
    EXPECT_EQ(change_with(1200, 900), (RssChange{150, 900, 0, -100, 50, -700}));
}

}  // namespace
}  // namespace heaptap
