// Programs that a careless return probe would kill, or confuse. trace_case checks that each succeeds.
#include <set>
#include <sstream>

#include "cases.h"

namespace heaptap::test {
namespace {

// Debian's mimalloc is built as C, and aborts where the others throw.
using FailingNew = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, FailingNew, testing::Values(kGlibc, kJemalloc, kTcmalloc, kStaticGlibc, kStaticJemalloc),
                         testing::PrintToStringParamName());

TEST_P(FailingNew, BadAllocIsCaught) {
    const Snapshot snapshot = trace_case({"bad_alloc", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "afterwards()"), kept(1, 100));
}

TEST_P(FailingNew, HandlersMayThrowJumpOrSwitchStacks) {
    const Snapshot snapshot = trace_case({"new_handlers", GetParam()});
    EXPECT_EQ(sum_over(snapshot, "afterwards"), kept(6, 600));
    EXPECT_EQ(sum_over(snapshot, "far_below"), kept(3, 300));
    EXPECT_EQ(sum_over(snapshot, "ask_too_much").live_bytes, 0);
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"afterwards", "main"}));
}

TEST(Harmless, CoroutinesRunAndAreCounted) {
    const Snapshot snapshot = trace_case({"coroutines"});
    EXPECT_EQ(sum_over(snapshot, "producer"), freed(100, 10'000));
    EXPECT_EQ(sum_over(snapshot, "consumer"), kept(100, 20'000));
    EXPECT_EQ(sum_over(snapshot, "between_turns"), kept(100, 30'000));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"between_turns", "main"}));
}

/// The number of frames in each stack of the profile that jemalloc leaves in `folder`.
std::multiset<std::ptrdiff_t> depths_in_profile(const TemporaryFolder& folder) {
    std::istringstream lines(read_text(std::filesystem::directory_iterator(folder.path())->path()));
    std::multiset<std::ptrdiff_t> depths;
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with('@')) depths.insert(std::ranges::count(line, ' '));
    }
    return depths;
}

TEST(Harmless, JemallocsOwnProfilerKeepsItsStacks) {
    const Arguments command{"env", "LD_PRELOAD=libjemalloc.so.2",
                            "MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:0",
                            program_path("case_entry_points")};
    const TemporaryFolder alone;
    const TemporaryFolder traced;
    ASSERT_EQ(run(command, alone.path()).status, 0);
    EXPECT_EQ(sum_over(trace({}, command, traced.path()).snapshot, "by_calloc"), kept(1, 1000));
    EXPECT_GT(depths_in_profile(alone).size(), 5);
    EXPECT_EQ(depths_in_profile(traced), depths_in_profile(alone));
}

TEST(Harmless, CgoRunsAndIsCounted) {
    const Snapshot snapshot = trace_case({"cgo"});
    EXPECT_EQ(sum_over(snapshot, "from_go"), (Counts{1000, 1'000'000, 500, 500'000}));
}

TEST(Harmless, ASeccompFilterSeesNoSystemCallOfOurs) {
    const Snapshot snapshot = trace_case({"seccomp"});
    EXPECT_EQ(sum_over(snapshot, "confined"), (Counts{101, 100'500, 1, 500}));
}

}  // namespace
}  // namespace heaptap::test
