// The counting rules, under every allocator. Counts are allocations, bytes allocated, live blocks and live bytes.
#include <algorithm>

#include "cases.h"

namespace heaptap::test {
namespace {

using Counting = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, Counting, every_allocator(), testing::PrintToStringParamName());

TEST_P(Counting, EveryEntryCountsOnce) {
    const Snapshot snapshot = trace_case({"entry_points", GetParam()});
    const Heap& heap = heap_of(process_holding(snapshot, "by_calloc"));
    EXPECT_EQ(heap.allocator, GetParam().name);
    EXPECT_EQ(sum_over(snapshot, "by_calloc"), kept(1, 1000));
    EXPECT_EQ(sum_over(snapshot, "by_posix_memalign"), kept(101, 100'072));
    EXPECT_EQ(sum_over(snapshot, "by_aligned"), kept(4, 6264));
    EXPECT_EQ(sum_over(snapshot, "by_reallocarray"), (Counts{2, 900, 1, 600}));
    EXPECT_EQ(sum_over(snapshot, "by_large"), kept(1, 64 * kMiB));
    EXPECT_EQ(sum_over(snapshot, "by_zero"), kept(1, 0));
    if (GetParam().unwinds_through_libc()) {
        EXPECT_EQ(sum_over(snapshot, "by_strdup"), kept(1, 6));
    } else {
        EXPECT_EQ(std::ranges::count(heap.sites, kept(1, 6), counts_of<Site>), 1);
    }
}

TEST_P(Counting, ReallocIsAFreeAndAnAllocationOrNothing) {
    const Snapshot snapshot = trace_case({"realloc", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "doubling"), (Counts{17, 2'097'136, 1, kMiB}));
    EXPECT_EQ(share_of_peak(snapshot, "doubling"), kMiB);
    EXPECT_EQ(sum_over(snapshot, "shrinking"), (Counts{2, 4106, 1, 10}));
    EXPECT_EQ(share_of_peak(snapshot, "shrinking"), 4096);
    EXPECT_EQ(sum_over(snapshot, "failing"), kept(1, 1000));
    EXPECT_EQ(share_of_peak(snapshot, "failing"), 0);

    const bool returns_empty_block = GetParam().name == "musl" || GetParam().name == "mimalloc";
    EXPECT_EQ(sum_over(snapshot, "to_zero"), (returns_empty_block ? Counts{2, 500, 1, 0} : freed(1, 500)));
}

TEST_P(Counting, ThreadsShareSitesAndAddresses) {
    // Without its caches and arenas, glibc hands one thread the address that another has just left.
    const Snapshot snapshot =
        trace_case({.name = "threads",
                    .allocator = GetParam(),
                    .environment = {"GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}});
    EXPECT_EQ(sum_over(snapshot, "shared_site"), freed(160'000, 3'840'000));
    EXPECT_EQ(sum_over(snapshot, "mover"), freed(100'000, 208'000'000));
    EXPECT_EQ(sum_over(snapshot, "keeper"), kept(50'000, 3'200'000));
}

TEST_P(Counting, ForkAndExecEachStartAnEmptyHeap) {
    const Snapshot snapshot = trace_case({"fork_exec", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "in_parent"), kept(1000, 1'000'000));
    EXPECT_EQ(sum_over(snapshot, "in_child"), kept(200, 200'000));
    EXPECT_EQ(sum_over(snapshot, "after_exec"), kept(1, 5000));

    const Process& parent = process_holding(snapshot, "in_parent");
    const Process& child = process_holding(snapshot, "in_child");
    const Process& successor = process_holding(snapshot, "after_exec");
    EXPECT_NE(parent.pid, child.pid);
    EXPECT_EQ(child.pid, successor.pid);
    EXPECT_EQ(child.state, ProcessState::Execed);
    EXPECT_EQ(successor.state, ProcessState::Exited);

    const auto hold = GetParam().unwinds_through_libc() ? whole_stacks_hold : stacks_hold;
    EXPECT_TRUE(hold(snapshot, {"in_child", "main"}));
    EXPECT_TRUE(hold(snapshot, {"after_exec", "main"}));
}

using CountingInCpp = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, CountingInCpp,
                         testing::Values(kGlibc, kJemalloc, kTcmalloc, kMimalloc, kStaticGlibc, kStaticJemalloc),
                         testing::PrintToStringParamName());

TEST_P(CountingInCpp, NewAndDeleteCountOnce) {
    const Snapshot snapshot = trace_case({"new_delete", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "shop::objects()"), (Counts{100, 100'000, 50, 50'000}));
    EXPECT_EQ(sum_over(snapshot, "shop::arrays()"), (Counts{2, 1200, 1, 700}));
    EXPECT_EQ(sum_over(snapshot, "shop::aligned()"), (Counts{2, 1024, 1, 512}));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"shop::objects()", "main"}));
}

TEST(Capacity, AMillionBlocksAndSixteenThousandSitesFit) {
    const Snapshot snapshot = trace_case({"many"});
    EXPECT_EQ(sum_over(snapshot, "leaf"), kept(16'384, 1'638'400));
    EXPECT_EQ(sites_holding(snapshot, "leaf").size(), 16'384);
    EXPECT_EQ(sum_over(snapshot, "hoard"), kept(1'100'000, 8'800'000));
    EXPECT_EQ(sum_over(snapshot, "latecomer"), kept(1, 10 * kMiB));
}

}  // namespace
}  // namespace heaptap::test
