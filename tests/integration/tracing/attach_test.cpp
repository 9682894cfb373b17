#include <fmt/core.h>

#include "puppet.h"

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

TEST(Attach, PicksUpLaterMatchesTheirChildrenAndTheirExecs) {
    const TemporaryFolder folder;
    const std::string name = fmt::format("late-{}", getpid());
    std::filesystem::copy(program_path("puppet"), folder / name);
    Attached attached({"--comm", name, "--exact"});

    Puppet target({folder / name});
    ASSERT_TRUE(eventually([&] { return target.probed(); }));
    const Pid child{std::stoi(target.ask("fork_child"))};
    ASSERT_EQ(target.ask("exec_from_thread"), "again");
    // The first image's probes may linger for a moment, so only the figures show that the last one has its own.
    ASSERT_TRUE(eventually([&] { return target.probed(); }));
    sleep(in_guest() ? 5 : 1);
    target.ask("leak 3 100");
    target.finish();

    const Snapshot snapshot = attached.finish().snapshot;
    ASSERT_EQ(snapshot.processes.size(), 3U);
    EXPECT_EQ(snapshot.processes[1].state, ProcessState::Execed);
    EXPECT_TRUE(snapshot.processes[1].max_rss_bytes);
    EXPECT_EQ(process_holding(snapshot, "leak").pid, child);
    EXPECT_EQ(process_holding(snapshot, "leak").state, ProcessState::Exited);
    EXPECT_EQ(sum_over(snapshot, "leak").live_bytes, 300U);
}

TEST(Attach, GoesOnAfterTheMainThreadHasEndedOrSaysThatItCannot) {
    Puppet target;
    Attached attached(target, {"--exact"});
    target.ask("end_main_thread");
    sleep(1);
    target.ask("leak 3 100");
    const Snapshot snapshot = attached.stop().snapshot;
    const Process& process = snapshot.processes.at(0);
    EXPECT_EQ(process.state, ProcessState::Running);
    if (!heap_of(process).caveats.incomplete) {
        EXPECT_EQ(sum_over(snapshot, "leak").live_bytes, 300U);
    } else {
        EXPECT_THAT(process.notes, testing::Contains(HasSubstr("main thread")));
    }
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
    EXPECT_NEAR(heap.live_bytes / rise, 1, 0.1);
    RecordProperty("live_bytes_over_rise", std::to_string(heap.live_bytes / rise));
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
    sleep(in_guest() ? 5 : 1);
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

Bytes faulted_under(const Snapshot& snapshot, std::string_view function, bool through_kernel = false) {
    Bytes total = 0;
    for (const PageSite& site : snapshot.processes.at(0).pages.value().sites) {
        if (!holds(snapshot, site.stack, function)) continue;
        if ((snapshot.frame(site.stack[0]).module == "[kernel]") == through_kernel) total += site.faulted_bytes;
    }
    return total;
}

TEST(Pages, AttributeTouchedMemoryAtItsSizeWithoutAnyUprobe) {
    Puppet target;
    Attached attached(target, {"--pages", "--no-heap"});
    EXPECT_FALSE(target.probed());
    target.ask("touch 256");
    target.ask("touch_huge 64");
    target.ask("read_zeros 64");
    const Snapshot snapshot = attached.stop().snapshot;

    EXPECT_NEAR(faulted_under(snapshot, "touch"), 256 * kMib, 25 * kMib);
    EXPECT_NEAR(faulted_under(snapshot, "touch_huge"), 64 * kMib, 6 * kMib);
    EXPECT_NEAR(faulted_under(snapshot, "read_zeros", true), 64 * kMib, 6 * kMib);
    EXPECT_EQ(snapshot.processes[0].heap, std::nullopt);
    EXPECT_NEAR(snapshot.processes[0].rss_change.value().other_anonymous_bytes, 384 * kMib, 4 * kMib);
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
