// Whole stacks and the right lines, in programs without frame pointers.
#include <fmt/core.h>

#include <algorithm>

#include "cases.h"

namespace heaptap::test {
namespace {

/// The site that keeps `size` bytes must start where stacks.c says malloc(size), in a function that was inlined.
void expect_line_of_call(const Snapshot& snapshot, Bytes size) {
    const std::string source = read_text(source_path("tests/programs/cases/stacks.c"));
    const auto line = 1 + std::ranges::count(source.substr(0, source.find(fmt::format("malloc({})", size))), '\n');
    const std::vector<Site>& sites = heap_of(process_holding(snapshot, "under_recursion")).sites;
    ASSERT_EQ(std::ranges::count(sites, size, &Site::live_bytes), 1);

    const Stack& stack = std::ranges::find(sites, size, &Site::live_bytes)->stack;
    const Frame& caller = snapshot.frame(stack.at(0));
    EXPECT_EQ(caller.function, "inlined");
    EXPECT_TRUE(caller.file.value_or("").ends_with("stacks.c"));
    EXPECT_EQ(caller.line.value_or(0), line);
    EXPECT_EQ(snapshot.frame(stack.at(1)).function, "main");
}

using Stacks = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, Stacks, every_allocator(), testing::PrintToStringParamName());

TEST_P(Stacks, CrossRecursionLibcSignalsAndOddFrames) {
    const Snapshot snapshot = trace_case({"stacks", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "under_recursion"), kept(1, 111));
    EXPECT_EQ(sum_over(snapshot, "under_qsort"), kept(1, 222));
    EXPECT_EQ(sum_over(snapshot, "under_signal"), kept(1, 333));
    EXPECT_EQ(sum_over(snapshot, "under_realigned"), kept(1, 444));
    EXPECT_EQ(sum_over(snapshot, "under_huge_frame"), kept(1, 555));

    const auto hold = GetParam().unwinds_through_libc() ? whole_stacks_hold : stacks_hold;
    EXPECT_TRUE(hold(snapshot, {"under_recursion", "recurse", "recurse", "recurse", "main"}));
    EXPECT_TRUE(hold(snapshot, {"under_realigned", "realigned", "main"}));
    EXPECT_TRUE(hold(snapshot, {"under_huge_frame", "huge_frame", "main"}));
    if (GetParam().unwinds_through_libc()) {
        EXPECT_TRUE(hold(snapshot, {"under_qsort", "compare", "sorts", "main"}));
        EXPECT_TRUE(hold(snapshot, {"under_signal", "handler", "raises", "main"}));
    } else {
        EXPECT_TRUE(hold(snapshot, {"under_qsort", "compare"}));
        EXPECT_TRUE(hold(snapshot, {"under_signal", "handler"}));
    }

    const auto deep = functions_in(snapshot, sites_holding(snapshot, "under_recursion").at(0)->stack);
    EXPECT_EQ(deep.front(), "under_recursion");
    EXPECT_EQ(std::ranges::count(deep, "recurse"), 243);
    EXPECT_LE(deep.size(), 251);

    expect_line_of_call(snapshot, 666);
    expect_line_of_call(snapshot, 777);
}

TEST(ContendedMmapLock, DefersNoWalkThroughCodeThatWasSeenBefore) {
    EXPECT_TRUE(whole_stacks_hold(trace_case({"contended_lock"}), {"visit_sites", "main"}));
}

TEST(LazyBinding, IsCrossed) {
    EXPECT_TRUE(whole_stacks_hold(trace_case({"lazy_binding"}), {"under_binding", "calls", "main"}));
}

using Plugins = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, Plugins, testing::Values(kGlibc, kJemalloc, kTcmalloc, kMimalloc),
                         testing::PrintToStringParamName());

TEST_P(Plugins, AtTheSameAddressesAreToldApart) {
    const Snapshot snapshot = trace_case({"plugins", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "first_plugin"), kept(1, 1000));
    EXPECT_EQ(sum_over(snapshot, "second_plugin"), kept(1, 2000));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"first_plugin", "visit", "main"}));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"second_plugin", "visit", "main"}));
}

}  // namespace
}  // namespace heaptap::test
