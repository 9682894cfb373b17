#include <gmock/gmock.h>

#include "service.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

constexpr SiteId kLeak{1};
constexpr SiteId kChurn{2};
constexpr SiteId kCache{3};
constexpr std::uint64_t kSize = 1000;
constexpr double kRate = kSize * 100;  // of a block a tick

void expect_only_the_leak(const Service& service, double rate) {
    EXPECT_NEAR(service.estimate(kLeak).growth, rate, rate / 5);
    EXPECT_LT(service.estimate(kChurn).growth + service.estimate(kCache).growth, rate / 10);
    const Process process = service.explained();
    EXPECT_EQ(process.verdict, GrowthVerdict::Growing);
    EXPECT_EQ(process.findings.at(0).stack, Stack{FrameId{raw(kLeak)}});
    EXPECT_NEAR(process.findings[0].growth_bytes_per_second.value(), rate, rate / 5);
    for (std::size_t index = 1; index < process.findings.size(); index++)
        EXPECT_EQ(process.findings[index].growth_bytes_per_second, 0);
}

/// Replaces its oldest entry at each call.
std::function<void()> cache_in(Service& service, std::size_t entries) {
    const auto ring = std::make_shared<std::deque<std::uint64_t>>();
    while (ring->size() < entries) ring->push_back(service.allocate(kCache, kSize, 7));
    return [&service, ring] {
        service.free(ring->front());
        ring->pop_front();
        ring->push_back(service.allocate(kCache, kSize, 7));
    };
}

// The leak always takes the block that the innocent call has just freed, so only that call meets the slow path.
TEST(Explain, TheSlowPathDoesNotBlameATemporaryThatALeakTakesOver) {
    Service service;
    service.run(30s, [&](double /*time*/) {
        service.free(service.allocate(kChurn, kSize));
        service.allocate(kLeak, kSize);
    });
    expect_only_the_leak(service, kRate);
    EXPECT_NEAR(service.estimate(kLeak).live.bytes, 30 * kRate, 2 * kRate);
}

TEST(Explain, ALeakThatOutgrowsAnotherFindingDoesNotMakeThatOneGrow) {
    Service service;
    service.library_bytes = 20 << 20;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, 10 * kSize); });
    expect_only_the_leak(service, 10 * kRate);
    EXPECT_EQ(service.explained().findings.at(1).bytes, service.library_bytes);
}

void expect_growth_held_by_turns(double turn_seconds) {
    Service service;
    const auto turn = cache_in(service, 600);
    std::uint64_t holder = 1;
    for (int count = 0; count < 20'000; count++) service.allocate(kLeak, kSize, holder);
    service.run(30s, [&](double time) {
        const std::uint64_t nearest = 1 + static_cast<int>(time / turn_seconds) % 3;
        if (nearest != holder) service.hand_over(std::exchange(holder, nearest), nearest);
        service.allocate(kLeak, kSize, holder);
        turn();
    });
    const Process process = service.explained();
    EXPECT_EQ(process.verdict, GrowthVerdict::Growing);
    EXPECT_GT(process.findings.at(0).bytes, 20'000 * kSize);
    EXPECT_NEAR(process.findings[0].growth_bytes_per_second.value(), kRate, kRate / 10) << turn_seconds;
}

TEST(Explain, GrowthIsFoundWhereRootsHoldItByTurns) {
    for (const double turn_seconds : {1.0, 4.0, 11.0, 16.0, 28.0}) expect_growth_held_by_turns(turn_seconds);
}

TEST(Explain, ALeakIsToldFromACacheOfTheSameSize) {
    Service service;
    const auto turn = cache_in(service, 600);
    service.run(30s, [&](double /*time*/) {
        for (int count = 0; count < 3; count++) turn();
        service.allocate(kLeak, kSize);
    });
    const Process process = service.explained();
    EXPECT_EQ(process.findings.at(0).kind, MemoryKind::Unreachable);
    EXPECT_EQ(process.findings[0].stack, Stack{FrameId{raw(kLeak)}});
    EXPECT_GT(service.estimate(kLeak).growth, 0.75 * kRate);
}

TEST(Explain, BurstsAndRareBlocksNeedNoWindow) {
    for (const auto& [blocks, size] : {std::pair(500, kSize), {1, 500 * kSize}}) {
        Service service;
        int ticks = 0;
        service.run(30s, [&, blocks = blocks, size = size](double /*time*/) {
            service.free(service.allocate(kChurn, kSize));
            for (int count = ++ticks % 500 == 225 ? blocks : 0; count > 0; count--) service.allocate(kLeak, size);
        });
        expect_only_the_leak(service, kRate);
    }
}

TEST(Explain, TwoLooksAtALargeHeapsGraphSuffice) {
    Service service;
    service.ticks_between_graphs = 2500;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize); });
    expect_only_the_leak(service, kRate);
}

TEST(Explain, TwoLooksInAllSufficeIfRssAgrees) {
    for (const double rss_growth : {kRate, 0.0}) {
        Service service;
        service.ticks_between_looks = service.ticks_between_graphs = 2500;
        service.rss_growth = rss_growth;
        service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize); });
        if (rss_growth > 0) expect_only_the_leak(service, kRate);
        EXPECT_EQ(service.explained().verdict, rss_growth > 0 ? GrowthVerdict::Growing : GrowthVerdict::Undecided);
    }
}

TEST(Explain, ARuntimesHeapGrowsWithFewLooksAtItsGraphToo) {
    Service service;
    service.is_runtime = true;
    service.ticks_between_graphs = 1400;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize, 1); });
    EXPECT_EQ(service.explained().verdict, GrowthVerdict::Growing);
    EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), kRate, kRate / 10);
}

TEST(Explain, ALevelRssDoesNotVouchForMemoryOutsideIt) {
    Service service;
    service.ticks_between_looks = service.ticks_between_graphs = 1000;
    service.rss_growth = 0;
    service.run(30s, [&](double /*time*/) { service.kernel_bytes += kSize; });
    EXPECT_EQ(service.explained().verdict, GrowthVerdict::Undecided);
}

TEST(Explain, ACacheThatTurnsOverIsSteady) {
    Service service;
    const auto turn = cache_in(service, 1000);
    service.run(20s, [&](double /*time*/) { turn(); });
    EXPECT_EQ(service.estimate(kCache).growth, 0);
    EXPECT_EQ(service.explained().verdict, GrowthVerdict::Steady);
    EXPECT_EQ(service.explained().findings.at(0).growth_bytes_per_second, 0);
}

TEST(Explain, BlocksThatMoveToALargerClassGrowByTheDifference) {
    Service service;
    std::vector<std::uint64_t> blocks(2000);
    std::ranges::generate(blocks, [&] { return service.allocate(kCache, kSize, 7); });
    service.run(20s, [&](double time) {
        service.free(std::exchange(blocks.at(std::lround(time * 100)), service.allocate(kLeak, 2 * kSize, 7)));
    });
    expect_only_the_leak(service, kRate);
}

TEST(Explain, WhatCannotBeToldYetIsUndecidedAndSaysWhy) {
    Service brief;
    brief.run(2s, [&](double /*time*/) { brief.allocate(kLeak, kSize); });
    EXPECT_THAT(brief.explained().verdict_reason.value(), HasSubstr("too early"));
    EXPECT_EQ(brief.explained().findings.at(0).growth_bytes_per_second, std::nullopt);

    Service once;
    int ticks = 0;
    once.run(20s, [&](double /*time*/) {
        if (++ticks == 1000) once.allocate(kLeak, 1 << 30);
    });
    EXPECT_THAT(once.explained().verdict_reason.value(), HasSubstr("one step"));

    Service unseen;
    unseen.run(20s, [&](double /*time*/) { unseen.unexplained_bytes += 10 * kSize; });
    EXPECT_THAT(unseen.explained().verdict_reason.value(), HasSubstr("explain only"));
    for (const Service* service : {&brief, &once, &unseen})
        EXPECT_EQ(service->explained().verdict, GrowthVerdict::Undecided);
}

TEST(SampleBook, StaysBoundedAndKeepsItsWeightAndARareSite) {
    constexpr std::uint64_t kBlocks = 100'000;
    SampleBook book;
    book.add_from_slow_path(kLeak, {8, {.size = kSize}});
    for (std::uint64_t block = 1; block <= kBlocks; block++)
        book.add_from_slow_path(kCache, {block * 1008, {.size = kSize}});
    Ballot ballot;
    for (const Witness& witness : book.witnesses()) ballot.add(witness);
    EXPECT_LE(ballot.total().witnesses, SampleBook::kMaxSamples);
    EXPECT_NEAR(ballot.sites().at(kCache).weight, kBlocks * kSize, 0.05 * kBlocks * kSize);
    EXPECT_EQ(ballot.sites().at(kLeak).weight, kSize);
}

}  // namespace
}  // namespace heaptap::test
