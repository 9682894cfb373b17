// A program that puts a copy of its code in the original's place must survive, breakpoints and all.
#include "puppet.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

class MovedCode : public testing::TestWithParam<const char*> {
  protected:
    static Arguments mover(const std::string& program) {
        return {"env", "LD_PRELOAD=" + program_path("text_mover.so"), program_path(program)};
    }
    static std::string order() { return std::string("move_text ") + GetParam(); }

    static void expect_survival(Puppet& target) {
        target.ask("leak 10 100");
        EXPECT_EQ(target.ask(order()), "0");
        EXPECT_EQ(target.ask("churn 1000 100"), "0");
    }

    static bool admits_it(const Snapshot& snapshot) {
        return std::ranges::count(heap_of(snapshot.processes.back()).blind_spots, "moved_code", &BlindSpot::cause) == 1;
    }

    static Traced run_through(const std::string& program) {
        return trace({}, joined({"sh", "-c", R"(printf '%s\n' "$0" 'leak 100 1000' | "$@")", order()}, mover(program)));
    }
};

INSTANTIATE_TEST_SUITE_P(, MovedCode, testing::Values("by_mremap", "by_mprotect", "by_memfd"),
                         [](const auto& test) { return test.param; });

TEST_P(MovedCode, KeepsItsNamesWhereTheAllocatorIsALibrary) {
    const Traced traced = run_through("puppet");
    EXPECT_EQ(traced.out, "0\n0\n");
    EXPECT_EQ(sum_over(traced.snapshot, "leak"), (Counts{100, 100'000, 100, 100'000}));
    for (const Site* site : sites_holding(traced.snapshot, "leak")) EXPECT_EQ(site->stack_end, "root");
}

TEST_P(MovedCode, WithItsAllocatorSurvivesRun) {
    const Traced traced = run_through("puppet_jemalloc");
    EXPECT_EQ(traced.status, 0);
    EXPECT_EQ(traced.out, "0\n0\n");
    EXPECT_THAT(traced.err, testing::HasSubstr("It has moved the code of its allocator"));
}

TEST_P(MovedCode, WithItsAllocatorSurvivesAttachWhichSaysThatItIsBlind) {
    Puppet target(mover("puppet_jemalloc"));
    Attached attached(target, {});
    expect_survival(target);
    const Traced traced = attached.stop();
    EXPECT_EQ(sum_over(traced.snapshot, "leak").live_bytes, 1000U);
    EXPECT_TRUE(admits_it(traced.snapshot));
    EXPECT_EQ(target.ask("churn 1000 100"), "0");
}

TEST_P(MovedCode, WithItsAllocatorSurvivesTheDaemonInAForkedChild) {
    Puppet target(mover("puppet_jemalloc"));
    const RunningDaemon daemon({"-p", target.pid_text()});
    target.ask("fork_child");
    expect_survival(target);
    EXPECT_TRUE(eventually([&] { return daemon.snapshot().processes.back().heap && admits_it(daemon.snapshot()); }));
}

}  // namespace
}  // namespace heaptap::test
