// Programs that come by their memory in unusual ways.
#include <gmock/gmock.h>

#include "cases.h"

namespace heaptap::test {
namespace {

TEST(Unusual, AnAllocatorIsCountedFromItsFirstCallAfterDlopen) {
    EXPECT_EQ(sum_over(trace_case({"late_allocator"}), "plugin_leaks"), kept(100, 100'000));
}

TEST(Unusual, AHandlerOnAnAlternateStackKeepsItsCallers) {
    const Snapshot snapshot = trace_case({"sigaltstack"});
    EXPECT_EQ(sum_over(snapshot, "plugin_leaks"), kept(100, 100'000));
    EXPECT_EQ(sites_holding(snapshot, "plugin_leaks").size(), 1U);
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"plugin_leaks", "handler", "raises", "main"}));
}

TEST(Unusual, AVforkChildWorksOnItsParentsHeap) {
    const Snapshot snapshot = trace_case({"vfork_heap"});
    EXPECT_EQ(sum_over(snapshot, "parent_allocates"), freed(20, 100'000));
    EXPECT_EQ(sum_over(snapshot, "child_leaks"), kept(20, 20'000));
    EXPECT_EQ(process_holding(snapshot, "child_leaks").pid, process_holding(snapshot, "parent_allocates").pid);
}

TEST(Unusual, AWrapperWithALargeFrameCountsOnce) {
    const Snapshot snapshot = trace_case({"wrapper_large_frame", {.preload = "./case_wrapper_large_frame_plugin.so"}});
    EXPECT_EQ(sum_over(snapshot, "leaks"), kept(100, 100'000));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"leaks", "main"}));
}

TEST(Unusual, AnAllocatorWithoutSymbolsIsNamedAsABlindSpot) {
    const Traced traced = trace({}, {program_path("case_hidden_allocator")});
    const Heap& heap = heap_of(traced.snapshot.processes.at(0));
    EXPECT_TRUE(heap.caveats.incomplete);
    ASSERT_EQ(heap.blind_spots.size(), 2U);
    EXPECT_EQ(heap.blind_spots[0].cause, "unprobed_allocator");
    EXPECT_EQ(heap.blind_spots[1].cause, "untraced_growth");
    EXPECT_GT(heap.blind_spots[1].bytes, 50e6);
    EXPECT_THAT(traced.err, testing::HasSubstr("holds jemalloc"));
}

}  // namespace
}  // namespace heaptap::test
