// A daemon that loses events, helpers or descriptors holds its budget, and says what is wrong.
#include <fmt/core.h>
#include <sys/resource.h>

#include <deque>

#include "puppet.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

TEST(Recovery, AnExecThatWasLostInAFloodLeavesNoProbeBehind) {
    const UniqueProgram program("puppet");
    Puppet target({"taskset", "-c", "0", program.path()});
    RunningDaemon daemon({"--comm", program.comm()});
    ASSERT_TRUE(eventually([&] { return target.probed(); }));

    daemon.process().signal(SIGSTOP);
    run({"taskset", "-c", "0", "sh", "-c",
         R"(for i in $(seq 160); do "$0" "$1"; done >/dev/null; for i in $(seq 40); do "$0"; done)", program.path(),
         std::string(3900, 'x')});
    ASSERT_EQ(target.ask("exec_from_thread"), "again");
    daemon.process().signal(SIGCONT);

    const auto running_images = [&](const Snapshot& snapshot) {
        return std::ranges::count(snapshot.processes, ProcessState::Running, &Process::state);
    };
    EXPECT_TRUE(eventually([&] { return running_images(daemon.snapshot()) == 1 && target.probed(); }));
    EXPECT_GT(lost_to(daemon.snapshot(), "process_event"), 0U);
    daemon.control().stop_trace(Pid{target.pid()});
    EXPECT_TRUE(eventually([&] { return !target.probed(); }, std::chrono::seconds(20)));
}

TEST(Recovery, AKeeperThatCannotBeReplacedAtOnceIsReplacedLater) {
    Puppet target;
    RunningDaemon daemon({"-p", target.pid_text()});
    const pid_t keeper = keeper_of(daemon.process());
    const rlimit scarce{.rlim_cur = 3, .rlim_max = 4096};
    rlimit usual{};
    ASSERT_EQ(prlimit(daemon.process().pid(), RLIMIT_NOFILE, &scarce, &usual), 0);
    kill(keeper, SIGKILL);
    ASSERT_TRUE(eventually([&] { return !std::filesystem::exists(fmt::format("/proc/{}", keeper)); }));
    EXPECT_TRUE(eventually([&] { return !target.probed(); }));

    usual.rlim_cur = usual.rlim_max = scarce.rlim_max;
    ASSERT_EQ(prlimit(daemon.process().pid(), RLIMIT_NOFILE, &usual, nullptr), 0);
    EXPECT_TRUE(eventually(
        [&] { return target.ask("leak 1 5000") == "0" && sum_over(daemon.snapshot(), "leak").allocations > 0; }));
    EXPECT_TRUE(heap_of(daemon.snapshot().processes.at(0)).caveats.incomplete);
}

TEST(Recovery, ShortOfDescriptorsItTracesSomeAndGivesTheOthersAReason) {
    const UniqueProgram program("puppet");
    std::deque<Puppet> targets;
    while (targets.size() < 100) targets.emplace_back(Arguments{program.path()});
    const TemporaryFolder folder;
    RunningDaemon daemon({"--comm", program.comm(), "-o", folder / "out"}, {"prlimit", "--nofile=200"});
    daemon.process().signal(SIGTERM);
    ASSERT_EQ(daemon.process().finish().status, 0);

    const std::vector<Process> processes = load_snapshot(folder / "out").processes;
    ASSERT_EQ(processes.size(), targets.size());
    const auto is_refused = [](const Process& process) {
        return process.untraced_reason.value_or("").find("descriptors") != std::string::npos;
    };
    EXPECT_GT(std::ranges::count_if(processes, is_refused), 0);
    EXPECT_GT(std::ranges::count_if(processes, [](const Process& process) { return process.heap.has_value(); }), 10);
}

}  // namespace
}  // namespace heaptap::test
