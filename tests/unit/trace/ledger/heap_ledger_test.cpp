#include "trace/ledger/heap_ledger.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>

namespace heaptap {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart{1h};

struct Books {
    StackTable stacks{100};
    TimelineRecorder timeline{kStart, 10ms, 64};
    HeapLedger ledger{kStart, stacks, timeline, false};

    TrackedBlock allocate(Instant time, std::uint64_t stack, std::uint64_t size, std::uint32_t interval = 0) {
        const auto born = static_cast<std::uint64_t>(time.time_since_epoch().count());
        const TrackedBlock block{.entry = {.stack = stack, .size = size, .born = born, .interval = interval}};
        ledger.allocate(time, block);
        return block;
    }

    Site site(std::uint64_t stack, bool sampled = false) {
        for (const auto& [id, each] : ledger.sites(sampled)) {
            if (id == stacks.site_of(StackId{stack})) return each;
        }
        return {};
    }
};

TEST(HeapLedger, AnEstimateStopsGrowingAMinuteAfterTheLastLook) {
    Books books;
    books.allocate(kStart + 1ms, 1, 100);
    books.ledger.close_window(kStart + 10ms, {});
    books.ledger.adopt(kStart + 1s, {{books.stacks.site_of(StackId{1}), {.live = {10, 1000}, .growth = 100}}}, true);
    books.ledger.advance(kStart + 11s);
    EXPECT_EQ(books.site(1, true).live_bytes, 2000U);
    books.ledger.advance(kStart + 1h);
    EXPECT_EQ(books.site(1, true).live_bytes, 7000U);
}

/// Keeps every block, and copies everything at each new peak.
struct Model {
    std::vector<TrackedBlock> live;
    std::map<std::uint64_t, Site> sites;
    Bytes peak = 0;

    void recount() {
        Bytes total = 0;
        for (auto& [stack, site] : sites) site.live_blocks = site.live_bytes = 0;
        for (const TrackedBlock& block : live) {
            sites[block.entry.stack].live_blocks++;
            sites[block.entry.stack].live_bytes += block.entry.size;
            total += block.entry.size;
        }
        if (total <= peak) return;
        peak = total;
        for (auto& [stack, site] : sites) site.bytes_at_peak = site.live_bytes;
    }
};

RC_GTEST_PROP(HeapLedger, AgreesWithAPlainModel, (const std::vector<std::uint32_t>& steps)) {
    Books books;
    Model model;
    Instant time = kStart;
    for (const std::uint32_t step : steps) {
        time += std::chrono::milliseconds(step % 400);
        if (step % 3 == 0 && !model.live.empty()) {
            const auto victim = model.live.begin() + static_cast<std::ptrdiff_t>(step / 3 % model.live.size());
            books.ledger.free(time, *victim);
            Site& site = model.sites[victim->entry.stack];
            site.died_young = site.died_young.value_or(0) + (time - Instant(Duration(victim->entry.born)) < 1s ? 1 : 0);
            model.live.erase(victim);
        } else {
            model.live.push_back(books.allocate(time, 2 + 2 * (step / 7 % 5), step % 5000));
            model.sites[model.live.back().entry.stack].allocations++;
            model.sites[model.live.back().entry.stack].allocated_bytes += step % 5000;
        }
        model.recount();
    }

    RC_ASSERT(books.ledger.sites(false).size() == model.sites.size());
    for (const auto& [stack, expected] : model.sites) {
        const Site site = books.site(stack);
        RC_ASSERT(site.allocations == expected.allocations);
        RC_ASSERT(site.allocated_bytes == expected.allocated_bytes);
        RC_ASSERT(site.live_blocks == expected.live_blocks);
        RC_ASSERT(site.live_bytes == expected.live_bytes);
        RC_ASSERT(site.bytes_at_peak.value() == expected.bytes_at_peak.value_or(0));
        RC_ASSERT(site.died_young.value() == expected.died_young.value_or(0));
        RC_ASSERT(*site.died_young + site.survived.value() == site.allocations);
    }
    Bytes highest = 0;
    for (const TimelinePoint& point : books.timeline.finish(time).points)
        highest = std::max(highest, *point.live_bytes);
    RC_ASSERT(highest == model.peak);
}

TEST(HeapLedger, AFreeSubtractsTheWeightThatItsBlockWasBornWith) {
    Books books;
    const TrackedBlock early = books.allocate(kStart, 2, 100, 1000);
    books.allocate(kStart, 2, 100, 4000);
    books.ledger.free(kStart, early);
    const Site site = books.site(2, true);
    EXPECT_EQ(site.allocations, 50U);
    EXPECT_EQ(site.allocated_bytes, 5000U);
    EXPECT_EQ(site.live_bytes, 4000U);
    EXPECT_EQ(site.live_bytes_error, 3950U);  // the root of 4000 * 3900
}

TEST(HeapLedger, SpilledEventsKeepTheirBytesButCostThePeak) {
    Books books;
    books.allocate(kStart, 2, 100);
    books.ledger.add_spilled(kStart, kStart, StackId{2}, {3ULL * BLOCK_COUNT_UNIT, 900, BLOCK_COUNT_UNIT, 100});
    EXPECT_EQ(books.site(2).allocations, 4U);
    EXPECT_EQ(books.site(2).live_bytes, 900U);
    EXPECT_EQ(books.site(2).bytes_at_peak, std::nullopt);
}

TEST(HeapLedger, ABlockThatTheKernelCouldNotTrackIsNeverLive) {
    Books books;
    books.ledger.allocate(kStart, {.entry = {.stack = 2, .size = 100, .untracked = 1}});
    EXPECT_EQ(books.site(2).allocated_bytes, 100U);
    EXPECT_EQ(books.site(2).live_bytes, 0U);
}

TEST(HeapLedger, TheRecentPeakCoversFiveMinutesHoweverOldTheTrace) {
    Books books;
    const TrackedBlock held = books.allocate(kStart, 2, 9000);
    EXPECT_EQ(books.ledger.recent_peak(kStart + 24h), 9000);
    books.ledger.free(kStart + 24h, held);
    EXPECT_EQ(books.ledger.recent_peak(kStart + 24h + 5min), 9000);

    books.ledger.free(kStart + 24h + 4min + 1ms, books.allocate(kStart + 24h + 4min, 2, 500));
    EXPECT_EQ(books.ledger.recent_peak(kStart + 24h + 6min), 500);
    EXPECT_EQ(books.ledger.recent_peak(kStart + 24h + 10min), 0);
}

TEST(StackTable, ADeferredWalkJoinsTheSiteWithTheSameFrames) {
    StackTable stacks(10);
    stacks.define(StackId{3}, {{1, 2}, STACK_ROOT});
    stacks.define(StackId{4}, {{1, 2}, STACK_ROOT});
    stacks.define(StackId{6}, {{1, 2}, STACK_DEPTH_LIMIT});
    EXPECT_EQ(stacks.site_of(StackId{3}), stacks.site_of(StackId{4}));
    EXPECT_NE(stacks.site_of(StackId{6}), stacks.site_of(StackId{4}));
}

TEST(StackTable, FramesMayComeLateAndStacksPastTheLimitHaveNone) {
    StackTable stacks(1);
    const SiteId site = stacks.site_of(StackId{2});
    EXPECT_EQ(stacks.stack(site).end, STACK_LOST);
    stacks.define(StackId{2}, {{7}, STACK_ROOT});
    EXPECT_EQ(stacks.stack(site).frames, std::vector<RawFrame>{7});
    stacks.define(StackId{4}, {{8}, STACK_ROOT});
    EXPECT_EQ(stacks.site_of(StackId{4}), StackTable::kStackless);
}

}  // namespace
}  // namespace heaptap
