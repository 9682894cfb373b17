#include <gmock/gmock.h>

#include "service.h"

namespace heaptap::test {
namespace {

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

TEST(Explain, WithFewLooksAWarmUpIsNotTakenForGrowth) {
    Service service;
    service.ticks_between_looks = 500;
    service.ticks_between_graphs = 1000;
    service.run(32s, [&](double time) {
        for (int count = 0; time >= 1 && time < 2 && count < 100; count++) service.allocate(kCache, 2 * kSize, 7);
        service.allocate(kLeak, kSize, 1);
    });
    const Process process = service.explained();
    EXPECT_EQ(process.verdict, GrowthVerdict::Growing);
    EXPECT_LT(process.findings.at(0).bytes, 4000 * kSize);
    EXPECT_NEAR(process.findings[0].growth_bytes_per_second.value(), kRate, kRate / 10);
    EXPECT_EQ(process.findings.at(1).growth_bytes_per_second, 0);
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

TEST(Explain, WhoeverFirstTouchedTheBlocksOfAPileIsOnlySuspected) {
    Service service;
    service.edit_look = [](SampledLook& sampled) {
        for (Witness& witness : sampled.witnesses) witness.origin = SampleOrigin::Fault;
        for (census::Location& place : sampled.look.result.witnesses) place.is_resident = true;
    };
    service.run(10s, [&](double /*time*/) { service.allocate(kLeak, 100 * kSize); });
    EXPECT_EQ(service.explained().findings.at(0).confidence, Confidence::Low);
}

TEST(Explain, TwoLooksAtALargeHeapsGraphSuffice) {
    Service service;
    service.ticks_between_graphs = 2500;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize); });
    expect_only_the_leak(service, kRate);
}

TEST(Explain, TwoLooksInAllSufficeIfTheKernelsCounterAgrees) {
    Service service;
    service.ticks_between_looks = service.ticks_between_graphs = 2500;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize); });
    const Process process = service.explained();
    EXPECT_EQ(process.verdict, GrowthVerdict::Growing);
    EXPECT_NEAR(process.findings.at(0).growth_bytes_per_second.value(), kRate, kRate / 10);
    EXPECT_EQ(process.findings[0].stack, Stack{FrameId{raw(kLeak)}});
}

TEST(Explain, AHeapThatOutgrowsTheMemoryOfALookKeepsItsVerdictAndLosesItsHolders) {
    Service service;
    bool is_too_large = false;
    service.edit_look = [&](SampledLook& sampled) {
        if (!is_too_large || sampled.wanted != census::Depth::Graph) return;
        sampled.look.result.depth = census::Depth::Types;
        sampled.look.result.caveats = {"Too many blocks."};
    };
    service.run(30s, [&](double time) {
        service.allocate(kLeak, kSize, 7);
        is_too_large = time > 10;
    });
    expect_only_the_leak(service, kRate);
    const Process process = service.explained();
    EXPECT_NEAR(process.findings[0].bytes, 30 * kRate, kRate);
    EXPECT_THAT(process.census.value().caveats, testing::ElementsAre("Too many blocks."));
}

TEST(Explain, ANewHelperThatDividesTheBlocksOtherwiseMakesNothingGrow) {
    Service service;
    for (int count = 0; count < 5000; count++) service.allocate(kCache, kSize, 1 + count % 2);
    bool is_new = false;
    service.edit_look = [&](SampledLook& sampled) { sampled.look.is_first_of_helper = std::exchange(is_new, false); };
    service.run(30s, [&](double time) {
        service.allocate(kLeak, kSize, 3);
        if (std::lround(time * 100) != 1500) return;
        service.hand_over(2, 1);
        is_new = true;
    });
    expect_only_the_leak(service, kRate);
}

TEST(Explain, AFewNewBlocksGiveNoStackToALargeOldFinding) {
    Service service;
    for (int count = 0; count < 20'000; count++) service.allocate(SiteId{0}, kSize, 7);
    const auto turn = cache_in(service, 50);
    service.edit_look = [](SampledLook& sampled) {
        for (Witness& witness : sampled.witnesses) witness.weight *= witness.site == SiteId{0} ? 0 : 1;
    };
    service.run(20s, [&](double /*time*/) { turn(); });
    EXPECT_EQ(service.explained().findings.at(0).stack, std::nullopt);
}

TEST(Explain, BlocksThatAreOnlyReplacedDoNotNameTheirHoldersGrowth) {
    Service service;
    const auto turn = cache_in(service, 20'000);
    service.run(30s, [&](double /*time*/) {
        for (int count = 0; count < 10; count++) turn();
        service.allocate(kLeak, 2 * kSize, 7);
    });
    expect_only_the_leak(service, 2 * kRate);
}

TEST(Explain, ARuntimesHeapGrowsWithFewLooksAtItsGraphToo) {
    Service service;
    service.is_runtime = true;
    service.ticks_between_graphs = 1400;
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize, 1); });
    EXPECT_EQ(service.explained().verdict, GrowthVerdict::Growing);
    EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), kRate, kRate / 10);
}

TEST(Explain, MallocsSamplesDoNotNameARuntimesBlocksOfTheSameSize) {
    Service service;
    service.is_runtime = true;
    service.edit_look = [](SampledLook& sampled) { sampled.look.result.findings.clear(); };
    service.run(30s, [&](double /*time*/) { service.allocate(kLeak, kSize, 1); });
    EXPECT_EQ(service.explained().verdict, GrowthVerdict::Growing);
    EXPECT_EQ(service.explained().findings.at(0).stack, std::nullopt);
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

/// The cache's weight as a share of the leak's. By the time of a late reading, the leak has half of the cache's blocks.
double share_of_a_cache_whose_blocks_a_leak_takes(bool reads_in_window, bool reads_some_at_once) {
    SampleBook book;
    std::uint64_t address = 0;
    for (Instant time{1h}; address < 2000 * kSize; time += 1s) {
        const auto born = static_cast<std::uint64_t>(time.time_since_epoch().count());
        for (int count = 0; count < 100; count++)
            book.allocate(count % 2 == 0 ? kCache : kLeak, {address += kSize, {.size = kSize, .born = born}});
        const auto read = [&](const std::vector<Witness>& samples, Duration delay) {
            for (const Witness& sample : samples) {
                const bool is_leaks = sample.site == kLeak || (delay > 100ms && sample.address / kSize % 4 == 1);
                book.note_contents(sample, {static_cast<std::uint16_t>(is_leaks ? 1 : 2)}, time + delay);
            }
        };
        const bool is_prompt = address / (100 * kSize) % 5 == 0;
        if (reads_in_window && is_prompt) read(book.to_read_in_window(time + 8ms), 10ms);
        book.close_window(time + 20ms);
        read(book.to_read(time + 1s, false), reads_some_at_once && is_prompt ? 21ms : 250ms);
        for (const Witness& sample : book.to_read(time + 1s, true)) book.note_contents(sample, {1}, time + 900ms);
    }
    std::map<SiteId, double> weights;
    for (const Witness& witness : book.witnesses()) weights[witness.site] += witness.weight;
    EXPECT_NEAR(weights[kLeak], 1000 * kSize, kSize);
    return weights[kCache] / weights[kLeak];
}

TEST(SampleBook, DoesNotTakeALeaksBlocksForThoseOfTheCacheThatHadThemBefore) {
    EXPECT_LT(share_of_a_cache_whose_blocks_a_leak_takes(false, true), 0.05);
}

TEST(SampleBook, NorIfEveryReadingAfterAWindowComesLate) {
    EXPECT_LT(share_of_a_cache_whose_blocks_a_leak_takes(true, false), 0.05);
}

TEST(SampleBook, ReadsABoundedNumberOfBlocksInAWindowAndEachOnce) {
    SampleBook book;
    const Instant time{1h};
    for (std::uint64_t index = 1; index <= 1000; index++)
        book.allocate(kLeak, {index * kSize, {.size = kSize, .born = 1}});
    const std::vector<Witness> early = book.to_read_in_window(time);
    EXPECT_EQ(early.size(), SampleBook::kMaxReadInWindow);
    for (const Witness& sample : early) book.note_contents(sample, {1}, time);
    EXPECT_TRUE(book.to_read_in_window(time).empty());
    book.close_window(time + 10ms);
    EXPECT_EQ(book.to_read(time + 1s, false).size(), 1000 - early.size());
}

TEST(SampleBook, ReadsAllInTurnIfOnlySomeFitOneReading) {
    constexpr std::size_t kSamples = 1000;
    SampleBook book;
    Instant time{1h};
    for (std::uint64_t index = 1; index <= kSamples; index++)
        book.add_from_slow_path(kCache, {index * kSize, {.size = kSize, .born = 1}});
    for (const Witness& sample : book.to_read(time, false)) book.note_contents(sample, {1}, time);
    std::set<std::uint64_t> read_again;
    for (int round = 0; round < 4; round++) {
        std::vector<Witness> due = book.to_read(time += 1s, true);
        due.resize(kSamples / 4);
        for (const Witness& sample : due) {
            book.note_contents(sample, {1}, time);
            read_again.insert(sample.address);
        }
    }
    EXPECT_EQ(read_again.size(), kSamples);
}

TEST(SampleBook, StaysBoundedAndKeepsItsWeightAndARareSite) {
    constexpr std::uint64_t kBlocks = 100'000;
    SampleBook book;
    book.add_from_slow_path(kLeak, {8, {.size = kSize}});
    for (std::uint64_t block = 1; block <= kBlocks; block++)
        book.add_from_slow_path(kCache, {block * 1008, {.size = kSize}});
    std::map<SiteId, double> weights;
    for (const Witness& witness : book.witnesses()) weights[witness.site] += witness.weight;
    EXPECT_LE(book.witnesses().size(), SampleBook::kMaxSamples);
    EXPECT_NEAR(weights[kCache], kBlocks * kSize, 0.05 * kBlocks * kSize);
    EXPECT_EQ(weights[kLeak], kSize);
}

}  // namespace
}  // namespace heaptap::test
