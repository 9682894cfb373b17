#include <fmt/core.h>

#include "puppet.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

TEST(Attach, CountsWhatHappensBetweenAttachAndDetachInTheSelectedProcessOnly) {
    Puppet target;
    Puppet bystander;
    target.ask("leak 10 100");
    Attached attached(target, {"--exact"});
    EXPECT_TRUE(target.probed());
    EXPECT_FALSE(bystander.probed());
    target.ask("leak 5 1000");
    bystander.ask("leak 7 1000");
    const Traced traced = attached.stop();

    EXPECT_EQ(traced.status, 0);
    EXPECT_THAT(traced.out, HasSubstr("leak"));
    ASSERT_EQ(traced.snapshot.processes.size(), 1U);
    EXPECT_EQ(sum_over(traced.snapshot, "leak"), (Counts{5, 5000, 5, 5000}));
    EXPECT_FALSE(heap_of(traced.snapshot.processes[0]).from_start);
    EXPECT_FALSE(heap_of(traced.snapshot.processes[0]).caveats.any());
    EXPECT_FALSE(target.probed());
}

TEST(Attach, NamesWhatAThreadedPythonAllocates) {
    Child python({"/usr/bin/python3", "-uc", R"(
import sys, threading
kept = []
def hoard():
    for _ in range(100): kept.append(bytearray(100000))
print()
for line in sys.stdin:
    threads = [threading.Thread(target=hoard) for _ in range(4)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    print(len(kept))
)"});
    python.read_line();
    Attached attached(python, {"--exact"});
    EXPECT_EQ(python.ask(""), "400");
    const Traced traced = attached.stop();
    const auto sites = sites_holding(traced.snapshot, "PyByteArray_Resize");
    EXPECT_NEAR(sum_over(traced.snapshot, "PyByteArray_Resize").live_bytes, 400 * 100'001, 1000);
    for (const Site* site : sites) EXPECT_EQ(site->stack_end, "root");
    EXPECT_EQ(python.ask(""), "800");
}

bool has_open_window(const RunningDaemon& daemon, std::size_t images) {
    const std::vector<Process> processes = daemon.snapshot().processes;
    return processes.size() == images && processes.back().heap;
}

TEST(Attach, PicksUpLaterMatchesTheirChildrenAndTheirExecs) {
    const UniqueProgram program("puppet");
    const RunningDaemon daemon({"--comm", program.comm(), "--exact"});
    Puppet target({program.path()});
    ASSERT_TRUE(eventually([&] { return has_open_window(daemon, 1); }));
    const Pid child{std::stoi(target.ask("fork_child"))};
    ASSERT_EQ(target.ask("exec_from_thread"), "again");
    ASSERT_TRUE(eventually([&] { return has_open_window(daemon, 3); }));
    target.ask("leak 3 100");
    target.finish();
    ASSERT_TRUE(eventually(
        [&] { return daemon.snapshot().processes.at(2).max_rss_bytes && !daemon.snapshot().processes[2].tracing; }));

    const Snapshot snapshot = daemon.snapshot();
    EXPECT_EQ(snapshot.processes[1].state, ProcessState::Execed);
    EXPECT_TRUE(snapshot.processes[1].max_rss_bytes);
    EXPECT_EQ(process_holding(snapshot, "leak").pid, child);
    EXPECT_EQ(process_holding(snapshot, "leak").state, ProcessState::Exited);
    EXPECT_EQ(sum_over(snapshot, "leak").live_bytes, 300U);
}

TEST(Attach, ANameAlsoMatchesTheExecutableOfAProcessThatIsCalledOtherwise) {
    const TemporaryFolder folder;
    const std::string name = UniqueProgram().comm();
    std::filesystem::copy_file(program_path("daemon_service"), folder / name);
    std::filesystem::create_symlink(folder / name, folder / "alias");
    Child renamed({folder / name, "--name", "MainThread"});
    renamed.ask("where");
    Attached attached({"--comm", name});
    EXPECT_THAT(attached.tracer().err(), testing::Not(testing::HasSubstr("no process is called")));
    ASSERT_EQ(run({folder / "alias", "--leak", "1"}).status, 0);
    EXPECT_THAT(attached.stop().snapshot.processes, testing::ElementsAre(testing::Field(&Process::comm, "MainThread"),
                                                                         testing::Field(&Process::comm, "alias")));
}

void end_main_thread(Puppet& target) {
    target.ask("end_main_thread");
    ASSERT_TRUE(eventually([&] { return read_text("/proc/" + target.pid_text() + "/maps").empty(); }));
}

/// A puppet on a copy of libc, whose breakpoints no other test touches.
Arguments with_own_libc(const TemporaryFolder& folder) {
    std::filesystem::copy(SYSTEM_LIBRARIES "/libc.so.6", folder.path());
    return {"env", "LD_LIBRARY_PATH=" + folder.path(), program_path("puppet")};
}

TEST(Attach, AdmitsBreakpointsThatAnotherTracerTookAfterTheMainThreadEnded) {
    const TemporaryFolder folder;
    const Arguments command = with_own_libc(folder);
    Puppet target(command);
    Attached attached(target, {"--exact"});
    attached.tracer().signal(SIGSTOP);
    end_main_thread(target);
    trace({}, joined({"sh", "-c", R"("$@" </dev/null)", "sh"}, command));
    ASSERT_TRUE(eventually([&] { return !target.probed(); }));
    attached.tracer().signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return target.probed(); }));
    EXPECT_TRUE(heap_of(attached.stop().snapshot.processes.at(0)).caveats.incomplete);
}

TEST(Attach, GoesOnAfterTheMainThreadHasEnded) {
    const TemporaryFolder folder;
    Puppet target(with_own_libc(folder));
    const RunningDaemon daemon({"-p", target.pid_text(), "--exact"});
    end_main_thread(target);
    ASSERT_TRUE(eventually(
        [&] { return target.ask("churn 1 10") == "0" && sum_over(daemon.snapshot(), "churn").allocations > 0; }));
    target.ask("leak 3 100");
    ASSERT_TRUE(eventually([&] { return sum_over(daemon.snapshot(), "leak").live_bytes == 300; }));
    const Process process = daemon.snapshot().processes.at(0);
    EXPECT_EQ(process.state, ProcessState::Running);
    EXPECT_EQ(heap_of(process).caveats.incomplete, !kernel_has_multi_links());
}

TEST(Attach, ReachesAProcessWhoseMainThreadEndedBefore) {
    Puppet target;
    end_main_thread(target);
    Attached attached(target, {"--exact"});
    target.ask("leak 3 100");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_EQ(sum_over(snapshot, "leak"), (Counts{3, 300, 3, 300}));
    EXPECT_FALSE(heap_of(snapshot.processes.at(0)).caveats.any());
}

TEST(Attach, AgreesWithRedisOnWhatItsKeysTake) {
    const TemporaryFolder folder;
    const std::string socket = folder / "socket";
    const Child server(
        {"redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--latency-tracking", "no"},
        folder.path());
    const auto ask = [&](const Arguments& words) { return run(joined({"redis-cli", "-s", socket}, words)).out; };
    const auto used_memory = [&] {
        const std::string text = ask({"info", "memory"});
        return std::stod(text.substr(text.find("used_memory:") + std::string_view("used_memory:").size()));
    };
    ASSERT_TRUE(eventually([&] { return ask({"ping"}) == "PONG\n"; }));
    Attached attached(server, {"--exact"});
    const double before = used_memory();
    run({"redis-benchmark", "-s", socket, "-t", "set", "-n", "20000", "-r", "100000000", "-d", "1000", "-c", "2", "-P",
         "8"});
    const double rise = used_memory() - before;

    const Snapshot snapshot = attached.stop().snapshot;
    const Heap& heap = heap_of(snapshot.processes.at(0));
    EXPECT_EQ(heap.allocator, "jemalloc");
    EXPECT_GT(rise, 20e6);
    EXPECT_NEAR((heap.live_bytes + heap.rounding_bytes.value()) / rise, 1, 0.01);
}

bool has_open(const Child& process, const std::string& path) {
    return run({"ls", "-l", "/proc/" + process.pid_text() + "/fd"}).out.find(path) != std::string::npos;
}

TEST(Attach, NamesOutliveDlcloseAndTheFilesOnDisk) {
    const TemporaryFolder folder;
    std::filesystem::copy(program_path("puppet"), folder / "service");
    std::filesystem::copy(program_path("puppet_plugin.so"), folder / "plugin.so");
    Puppet target({folder / "service"});
    std::filesystem::remove(folder / "service");
    write_text(folder / "service", "an upgrade");
    Attached attached(target, {"--exact"});
    EXPECT_EQ(target.ask("plugin " + folder / "plugin.so"), "0");
    ASSERT_TRUE(eventually([&] { return has_open(attached.tracer(), folder / "plugin.so"); }));
    std::filesystem::remove(folder / "plugin.so");
    target.finish();

    const Snapshot snapshot = attached.finish().snapshot;
    ASSERT_EQ(sites_holding(snapshot, "in_plugin").size(), 1U);
    EXPECT_THAT(functions_in(snapshot, sites_holding(snapshot, "in_plugin")[0]->stack),
                testing::IsSupersetOf({"plugin", "main"}));
}

TEST(Attach, KeepsABriefSpikeAndNamesGeneratedCode) {
    Puppet target;
    Attached attached(target, {"--exact"});
    target.ask("spike 50");
    target.ask("jit 2 100");
    const Snapshot snapshot = attached.stop().snapshot;
    std::filesystem::remove(fmt::format("/tmp/perf-{}.map", target.pid()));

    Bytes highest = 0;
    for (const TimelinePoint& point : snapshot.processes.at(0).timeline.value().points)
        highest = std::max(highest, point.live_bytes.value_or(0));
    EXPECT_GE(highest, 50 * kMib);
    EXPECT_EQ(sum_over(snapshot, "generated_code").live_bytes, 200U);
    for (const Site* site : sites_holding(snapshot, "generated_code")) EXPECT_EQ(site->stack_end, "root");
}

TEST(Doctor, DescribesTheKernelAndAProcess) {
    Puppet target;
    const Outcome outcome = run({heaptap_path(), "doctor", "-p", target.pid_text()});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    for (const char* topic : {"uprobes", "a trap costs", "glibc", "allocations a second", "--exact"})
        EXPECT_THAT(outcome.out, HasSubstr(topic));
}

}  // namespace
}  // namespace heaptap::test
