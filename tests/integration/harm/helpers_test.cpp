// `explain` when it is short of descriptors, or one of its helpers is stopped.
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "family.h"
#include "snapshot/snapshot_json.h"
#include "support/tracing/trace.h"
#include "system/helper/helper_process.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

Arguments explain_with_descriptors(int limit, const Child& target) {
    return {
        "prlimit",        fmt::format("--nofile={}", limit), heaptap_path(), "explain", "-d", "1s", "--format", "json",
        target.pid_text()};
}

TEST(FewDescriptors, ExplainGoesWithoutStacksAndNamesTheLimit) {
    Child target({program_path("puppet")});
    target.ask("fill 1000 200");
    for (const int limit : {16, 90, 110, 128}) {
        const Outcome outcome = run(explain_with_descriptors(limit, target));
        const Process process = parse_snapshot(outcome.out).processes.at(0);
        ASSERT_TRUE(process.census) << limit;
        EXPECT_GE(process.census->used_blocks, 1000U);
        EXPECT_THAT(process.untraced_reason.value(), HasSubstr("ulimit -n"));
    }
}

TEST(FewDescriptors, EveryWorkerOfAServiceIsStillExamined) {
    constexpr std::size_t kWorkers = 20;
    Child master({program_path("puppet")});
    for (std::size_t count = 0; count < kWorkers; count++) master.ask("fork_idle");
    for (const int limit : {64, 256}) {
        const Snapshot snapshot = parse_snapshot(run(explain_with_descriptors(limit, master)).out);
        const auto is_examined = [](const Process& process) { return process.census.has_value(); };
        EXPECT_EQ(std::ranges::count_if(snapshot.processes, is_examined), kWorkers + 1) << limit;
    }
}

// In a debug container, process 1 is the target, which would never reap them.
TEST(Helpers, NoneIsLeftForAnotherProcessToReap) {
    const Child target({program_path("puppet")});
    ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    for (Arguments command : {Arguments{"census", target.pid_text()},
                              {"explain", "-d", "1s", target.pid_text()},
                              {"attach", "-d", "1s", target.pid_text()},
                              {"run", "--", "true"}}) {
        command.insert(command.begin(), heaptap_path());
        EXPECT_EQ(run(command).status, 0);
        EXPECT_EQ(descendants_of(Pid{getpid()}), std::vector{Pid{target.pid()}}) << command[1];
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

TEST(Priorities, NoHelperThatAProcessMayWaitForRunsLate) {
    const Child target({program_path("puppet")});
    const Child explain({heaptap_path(), "explain", "-d", "1h", target.pid_text()});
    const Pid walker = await_helper(explain, "heaptap-walker");
    EXPECT_EQ(getpriority(PRIO_PROCESS, raw(walker)), getpriority(PRIO_PROCESS, 0));
    const Pid keeper = await_helper(explain, "heaptap-keeper");
    const std::vector<Pid> threads = list_threads(keeper);
    EXPECT_GT(threads.size(), 1U);
    for (const Pid thread : threads) EXPECT_EQ(getpriority(PRIO_PROCESS, raw(thread)), kUrgentNiceness);
}

class StoppedHelper : public testing::TestWithParam<const char*> {
  protected:
    Pid stop_helper() {
        await_helper(explain, "heaptap-walker");
        const Pid helper = await_helper(explain, GetParam());
        kill(raw(helper), SIGSTOP);
        return helper;
    }

    Child target{{program_path("puppet")}};
    Child explain{{heaptap_path(), "explain", "-d", "1h", target.pid_text()}};
};

INSTANTIATE_TEST_SUITE_P(, StoppedHelper, testing::Values("heaptap-census", "heaptap-walker"),
                         [](const auto& test) { return std::string(test.param).substr(std::strlen("heaptap-")); });

TEST_P(StoppedHelper, IsReplacedSoon) {
    const Pid stopped = stop_helper();
    EXPECT_TRUE(eventually([&] { return !is_alive(stopped); }, std::chrono::seconds(15)));
    EXPECT_NE(await_helper(explain, GetParam(), stopped), Pid{});
}

TEST_P(StoppedHelper, DoesNotOutliveHeaptap) {
    const Pid stopped = stop_helper();
    explain.signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return !is_alive(stopped); }, std::chrono::seconds(15)));
    kill(raw(stopped), SIGKILL);
}

}  // namespace
}  // namespace heaptap::test
