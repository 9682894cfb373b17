#include <gtest/gtest.h>

#include <regex>

#include "fake_host.h"
#include "trace/frames/frame_namer.h"

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kSiteBytes = "heaptap_callsite_allocated_bytes_total";
constexpr const char* kResident = "heaptap_process_resident_bytes";
constexpr const char* kExited = "heaptap_exited_max_resident_bytes";

TEST(Metrics, AGroupIsTheSumOfItsProcessesAndUnitsStayApart) {
    FakeHost host;
    for (const char* unit : {"a.service", "a.service", "b.service"}) {
        Process& process = host.trace(host.start("python3"));
        process.unit = unit;
        host.allocate(process, "load", 100, 40);
    }
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one("heaptap_heap_live_bytes", {{"unit", "a.service"}, {"container", ""}}), 80);
    EXPECT_EQ(scrape.one("heaptap_heap_peak_bytes", {{"unit", "a.service"}}), 40);
    EXPECT_EQ(scrape.one(kSiteBytes, {{"unit", "b.service"}, {"function", "load"}}), 100);
    EXPECT_EQ(scrape.one("heaptap_heap_allocations_total", {{"unit", "a.service"}}), 2);
}

TEST(Metrics, WhatWasNotMeasuredHasNoSeries) {
    FakeHost host;
    host.start("watched").max_rss_bytes.reset();
    host.allocate(host.trace(host.start("traced")), "load", 1, 1);
    const Scrape scrape = host.scrape();
    for (const char* metric : {"heaptap_heap_live_bytes", "heaptap_process_max_resident_bytes"}) {
        EXPECT_TRUE(scrape.find(metric, {{"comm", "watched"}}).empty()) << metric;
    }
    for (const char* metric : {"heaptap_callsite_growth_bytes_per_second", "heaptap_coverage_ratio"}) {
        EXPECT_TRUE(scrape.find(metric).empty()) << metric;
    }
}

TEST(Metrics, EstimatesAreMarkedAndRatiosShowTheWorstProcess) {
    FakeHost host;
    for (const double ratio : {0.25, 0.5}) {
        Heap& heap = *host.trace(host.start("shop")).heap;
        heap.coverage_ratio = heap.overhead_ratio = ratio;
        heap.caveats.windowed = ratio < 0.3;
        heap.unknown_fate_bytes = 10;
    }
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one("heaptap_heap_caveat", {{"caveat", "windowed"}}), 1);
    EXPECT_EQ(scrape.one("heaptap_heap_caveat", {{"caveat", "sampled"}}), 0);
    EXPECT_EQ(scrape.one("heaptap_heap_caveat", {{"caveat", "since_attach"}}), 1);
    EXPECT_EQ(scrape.one("heaptap_coverage_ratio"), 0.25);
    EXPECT_EQ(scrape.one("heaptap_overhead_ratio"), 0.5);
    EXPECT_EQ(scrape.one("heaptap_heap_unknown_fate_bytes"), 20);
}

TEST(Metrics, LargeCountersKeepEveryDigit) {
    FakeHost host;
    host.allocate(host.trace(host.start("shop")), "load", 123'456'789'012'345, 0);
    EXPECT_EQ(host.scrape().one("heaptap_heap_allocated_bytes_total"), 123'456'789'012'345.0);
}

TEST(Metrics, ASmallLeakIsNamedAmongLargerCaches) {
    FakeHost host({.functions = 2});
    Process& process = host.trace(host.start("shop"));
    for (int round = 0; round < 20; round++) {
        host.allocate(process, "cache" + std::to_string(round), 1000 + round, 1000 + round).growth_bytes_per_second = 0;
        host.scrape();
    }
    host.allocate(process, "leak", 5, 5).growth_bytes_per_second = 3;
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one("heaptap_callsite_growth_bytes_per_second", {{"function", "leak"}}), 3);
    EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", {{"function", "leak"}}), 5);
}

TEST(Metrics, AnIdleCounterExpiresAndItsPastGoesNowhere) {
    FakeHost host;
    host.allocate(host.trace(host.start("shop")), "start_up", 500, 0);
    EXPECT_EQ(host.scrape().one(kSiteBytes, {{"function", "start_up"}}), 500);
    host.wait(11min);
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one(kSiteBytes), 0);
    EXPECT_EQ(scrape.one("heaptap_heap_allocated_bytes_total"), 500);
}

TEST(Metrics, EverySeriesOfAnEndedProgramExpires) {
    FakeHost host;
    const auto about_processes = [&] { return std::regex_replace(host.text(), std::regex("\nheaptap_own_.*"), ""); };
    const std::string idle = about_processes();
    host.allocate(host.trace(host.start("job")), "work", 500, 100);
    host.end(host.running()[0], ProcessState::Execed);
    EXPECT_EQ(host.scrape().one(kSiteBytes, {{"function", "work"}}), 500);
    EXPECT_TRUE(host.scrape().find("heaptap_heap_live_bytes").empty());
    host.wait(11min);
    EXPECT_EQ(about_processes(), idle);
}

TEST(Metrics, AStoppedTraceIsNotLiveAndExpires) {
    FakeHost host;
    Process& process = host.trace(host.start("shop"));
    host.allocate(process, "work", 500, 100);
    process.tracing = false;
    EXPECT_TRUE(host.scrape().find("heaptap_heap_live_bytes").empty());
    EXPECT_EQ(host.scrape().sum(kSiteBytes), 500);
    host.wait(11min);
    EXPECT_TRUE(host.scrape().find(kSiteBytes).empty());
}

TEST(Metrics, BytesThatMoveToAnotherFunctionAreNotCountedAgain) {
    FakeHost host;
    Process& process = host.trace(host.start("shop"));
    host.allocate(process, "unnamed", 500, 0);
    host.scrape();
    process.heap->sites.clear();
    host.allocate(process, "named", 520, 0);
    EXPECT_EQ(host.scrape().sum(kSiteBytes), 520);
}

TEST(Metrics, BytesWhoseNameIsLateAreCountedOnceAndUnderThatName) {
    FakeHost host;
    Process& process = host.trace(host.start("shop"));
    host.allocate(process, "known", 10, 0);
    const Site late = host.allocate(process, "late", 500, 500);
    host.frame_of(late) = {.module = "/opt/plugin.so", .offset = 0x20};
    process.notes = {std::string(kNamesPendingNote)};
    Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", {{"function", "[other]"}}), 500);
    EXPECT_EQ(scrape.sum(kSiteBytes), 10);
    EXPECT_EQ(scrape.one("heaptap_heap_allocated_bytes_total"), 10);

    host.frame_of(late).function = "late";
    process.notes.clear();
    scrape = host.scrape();
    EXPECT_EQ(scrape.one(kSiteBytes, {{"function", "late"}}), 500);
    EXPECT_EQ(scrape.find(kSiteBytes).size(), 3) << "known, late and [other]";
    EXPECT_EQ(scrape.one("heaptap_heap_allocated_bytes_total"), 510);
}

TEST(Metrics, ANameThatNeverComesHoldsBackNoCounterForLong) {
    FakeHost host;
    Process& process = host.trace(host.start("shop"));
    host.frame_of(host.allocate(process, "late", 500, 500)) = {.module = "/opt/plugin.so", .offset = 0x20};
    process.notes = {std::string(kNamesPendingNote)};
    EXPECT_EQ(host.scrape().sum(kSiteBytes), 0);
    host.wait(61s);
    EXPECT_EQ(host.scrape().one(kSiteBytes, {{"function", "plugin.so+0x20"}}), 500);
}

TEST(Metrics, ARenamedFunctionTakesNothingFromTheOthers) {
    FakeHost host;
    Process& process = host.trace(host.start("shop"));
    host.allocate(process, "steady", 10, 0);
    const Site renamed = host.allocate(process, "old_name", 500, 0);
    host.scrape();
    host.frame_of(renamed).function = "a_new_name";
    host.allocate(process, "steady", 30, 0);
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one(kSiteBytes, {{"function", "steady"}}), 40);
    EXPECT_EQ(scrape.one(kSiteBytes, {{"function", "old_name"}}), 500);
    EXPECT_EQ(scrape.sum(kSiteBytes), 540);
}

TEST(Metrics, FunctionsPastTheTablesGoUnderOther) {
    for (const MetricLimits& limits : {MetricLimits{.remembered_functions = 1}, MetricLimits{.pending_functions = 1}}) {
        FakeHost host(limits);
        for (const char* name : {"a", "b", "c"}) host.allocate(host.trace(host.start(name)), name, 100, 0);
        const Scrape scrape = host.scrape();
        EXPECT_EQ(scrape.sum(kSiteBytes, {{"function", "[other]"}}), 200);
        EXPECT_EQ(scrape.sum(kSiteBytes), 300);
    }
}

TEST(Metrics, ABlindSpotShowsItsCauseAndNoZero) {
    FakeHost host;
    Heap& heap = *host.trace(host.start("shop")).heap;
    host.allocate(host.running()[0], "load", 8, 0).growth_bytes_per_second = 0;
    heap.blind_spots = {{"untraced_growth", 9000}, {"unprobed_allocator"}};
    Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.sum("heaptap_heap_blind_spot"), 2);
    EXPECT_EQ(scrape.one("heaptap_heap_blind_spot", {{"cause", "unprobed_allocator"}}), 1);
    EXPECT_EQ(scrape.one("heaptap_heap_blind_spot_bytes"), 9000);
    EXPECT_EQ(scrape.one("heaptap_heap_caveat", {{"caveat", "incomplete"}}), 1);
    for (const std::string figure : {"heap_live_bytes", "heap_peak_bytes", "heap_growth_bytes_per_second",
                                     "callsite_live_bytes", "callsite_growth_bytes_per_second"}) {
        EXPECT_TRUE(scrape.find("heaptap_" + figure).empty()) << figure;
    }

    heap.blind_spots.clear();
    scrape = host.scrape();
    EXPECT_TRUE(scrape.find("heaptap_heap_blind_spot").empty());
    EXPECT_EQ(scrape.one("heaptap_heap_growth_bytes_per_second"), 0);
}

TEST(Metrics, PeaksOfEndedProgramsShowForFiveMinutes) {
    FakeHost host;
    Process& victim = host.trace(host.start("job", 9000));
    victim.heap->recent_peak_bytes = 7000;
    victim.oom_killed = true;
    host.end(victim);
    host.wait(4min);
    host.end(host.start("job", 2000));
    Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one(kExited), 9000);
    EXPECT_EQ(scrape.one("heaptap_oom_killed_max_resident_bytes"), 9000);
    EXPECT_EQ(scrape.one("heaptap_heap_peak_bytes"), 7000);

    host.wait(80s);
    scrape = host.scrape();
    EXPECT_EQ(scrape.one(kExited), 2000);
    EXPECT_TRUE(scrape.find("heaptap_heap_peak_bytes").empty());
    EXPECT_EQ(scrape.one("heaptap_oom_kills_total"), 1);
    EXPECT_EQ(scrape.one("heaptap_exits_total"), 2);
}

TEST(Metrics, AForkOnItsWayToExecIsNoExit) {
    FakeHost host;
    host.start("shell").forked = true;
    host.end(host.running()[0], ProcessState::Execed);
    EXPECT_TRUE(host.scrape().find(kExited).empty());
}

TEST(Metrics, PastTheCapsTheLargestAreKept) {
    FakeHost host({.processes = 1, .groups = 1});
    for (const Bytes size : {20, 40, 10, 30}) {
        host.start("p" + std::to_string(size), size);
        host.end(host.start("p" + std::to_string(size), size));
    }
    const Scrape scrape = host.scrape();
    EXPECT_EQ(scrape.one(kResident, {{"pid", "3"}}), 40);
    EXPECT_EQ(scrape.one(kResident, {{"pid", "[other]"}, {"comm", "p30"}}), 30);
    EXPECT_EQ(scrape.one(kResident, {{"pid", "[other]"}, {"comm", "[other]"}}), 30);
    EXPECT_EQ(scrape.one(kExited, {{"comm", "p40"}}), 40);
    EXPECT_EQ(scrape.one(kExited, {{"comm", "[other]"}}), 30);
}

TEST(Metrics, ShortCommandsLeaveRoomForAService) {
    FakeHost host({.groups = 6});
    for (int number = 0; number < 20; number++) host.end(host.trace(host.start("job" + std::to_string(number))));
    host.allocate(host.trace(host.start("shop")), "load", 8, 8);
    EXPECT_EQ(host.scrape().one("heaptap_heap_live_bytes", {{"comm", "shop"}}), 8);
}

TEST(Metrics, NamesThatComeOutAlikeShareASeries) {
    FakeHost host;
    for (const char* name : {"a\"\n\xff", R"(a"\x0a\xff)"}) host.allocate(host.trace(host.start(name)), name, 8, 8);
    const std::string label = R"(a"\x0a\xff)";
    EXPECT_EQ(host.scrape().one("heaptap_callsite_live_bytes", {{"comm", label}, {"function", label}}), 16);
}

}  // namespace
}  // namespace heaptap::test
