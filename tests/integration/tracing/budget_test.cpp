// The budget on real processes, judged by what they themselves can see.
#include <fmt/core.h>

#include <sstream>

#include "puppet.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

/// What tests/programs/tracing/self_timed.c has measured so far.
struct Slowness {
    explicit Slowness(Child& target) { std::istringstream(target.ask("")) >> seconds >> slowed_seconds >> spells; }

    double seconds = 0;
    double slowed_seconds = 0;
    int spells = 0;
};

TEST(BudgetInForce, AQuietProcessIsTracedExactly) {
    Puppet target;
    Attached attached(target, {});
    target.ask("leak 5 100000");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_EQ(heap_of(snapshot.processes.at(0)).caveats, Caveats{});
    EXPECT_EQ(heap_of(snapshot.processes[0]).coverage_ratio, 1);
    EXPECT_EQ(sum_over(snapshot, "leak").live_bytes, 500'000U);
}

// Load on the machine takes CPU time from the target, and so cannot raise its share of the time that goes by.
TEST(BudgetInForce, ABusyProcessLosesNoMoreByItsOwnClock) {
    const double budget = kernel_has_multi_links() ? 0.02 : 0.2;
    Child target({program_path("self_timed")});
    target.ask("");
    Attached attached(target, {"--budget", fmt::format("{:g}", budget * 100)});
    const Slowness first(target);
    // The budget is a mean, since a window is paid for afterwards: it shows after some windows, and some seconds.
    ASSERT_TRUE(eventually([&] {
        const Slowness now(target);
        return now.spells - first.spells >= 4 && now.seconds - first.seconds >= 8;
    }));
    const Slowness last(target);
    const Process process = attached.stop().snapshot.processes.at(0);

    const double lost = (last.slowed_seconds - first.slowed_seconds) / (last.seconds - first.seconds);
    EXPECT_LT(lost, budget * 1.5);
    EXPECT_GT(lost, budget / 10) << "the target cannot tell when it is probed";
    const Heap& heap = heap_of(process);
    EXPECT_LT(heap.overhead_ratio, budget * 1.75);
    EXPECT_GT(heap.overhead_ratio, lost / 3);
    EXPECT_FALSE(process.pages);
    EXPECT_TRUE(heap.caveats.windowed);
    EXPECT_GT(heap.probe_hits, 100U);
    EXPECT_EQ(heap.peak_bytes, std::nullopt);
}

TEST(BudgetInForce, TheCostIncludesTheHookOnTheMmapLock) {
    // Python's own allocator serves this loop, so it meets no probe.
    Child python({"/usr/bin/python3", "-uc", R"(
import mmap
print()
while True:
    for _ in range(int(input())): mmap.mmap(-1, 4096).close()
    print()
)"});
    python.read_line();
    const auto seconds_stated_for = [&](const char* mappings) {
        Attached attached(python, {});
        python.ask(mappings);
        const Snapshot snapshot = attached.stop().snapshot;
        const Heap& heap = heap_of(snapshot.processes.at(0));
        EXPECT_LT(heap.probe_hits, 100U);
        return heap.overhead_ratio.value() * heap.traced_seconds.value();
    };
    EXPECT_GT(seconds_stated_for("100000"), 3 * seconds_stated_for("0"));
}

TEST(BudgetInForce, ALibraryLoadedByABusyProcessIsNamedWithoutMappingRecords) {
    Child python({"/usr/bin/python3", "-uc", R"(
import ctypes, sys, time
def repeat(action, times):
    for _ in range(times): action()
malloc = ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.POINTER(ctypes.c_ubyte))
def probed(): return malloc[0] == 0xcc
print()
input()
while not probed(): time.sleep(0.01)
while probed(): bytearray(1000)
while not probed(): time.sleep(0.01)
print()
input(); repeat(ctypes.CDLL(sys.argv[1]).in_plugin, 10000); print()
input()
)",
                  program_path("puppet_plugin.so")});
    python.read_line();
    Attached attached(python, {});
    python.ask("");  // spends one window, and waits for the next
    python.ask("");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_TRUE(heap_of(snapshot.processes.at(0)).caveats.windowed);
    EXPECT_GT(sum_over(snapshot, "in_plugin").allocations, 0U);
}

TEST(BudgetInForce, AFrozenHeaptapLosesItsProbes) {
    for (const bool keeper_too : {false, true}) {
        Puppet target;
        Attached attached(target, {});
        ASSERT_TRUE(target.probed());
        if (keeper_too) kill(keeper_of(attached.tracer()), SIGSTOP);
        attached.tracer().signal(SIGSTOP);
        EXPECT_TRUE(eventually([&] { return !target.probed(); }));
        attached.tracer().signal(SIGCONT);
        EXPECT_TRUE(eventually([&] { return target.probed(); }));
        EXPECT_TRUE(heap_of(attached.stop().snapshot.processes.at(0)).caveats.incomplete);
    }
}

void expect_pages_instead(const char* budget) {
    Puppet target;
    const RunningDaemon daemon({"-p", target.pid_text(), "--budget", budget});
    ASSERT_TRUE(eventually([&] { return daemon.snapshot().processes.at(0).pages.has_value(); }));
    EXPECT_FALSE(target.probed());
    EXPECT_TRUE(eventually([&] {
        target.ask("touch 1");  // again and again, since so small a budget has its gaps
        return !daemon.snapshot().processes.at(0).pages.value().sites.empty();
    }));
    EXPECT_THAT(daemon.snapshot().processes.at(0).untraced_reason.value(), HasSubstr("--pages"));
}

TEST(BudgetInForce, OneThatNotEvenPageFaultsCanHoldTracesNothing) {
    Puppet target;
    const RunningDaemon daemon({"-p", target.pid_text(), "--budget", "0.001"});
    ASSERT_TRUE(eventually([&] { return !daemon.snapshot().processes.at(0).notes.empty(); }));
    const Process process = daemon.snapshot().processes.at(0);
    EXPECT_THAT(process.notes, testing::Contains(HasSubstr("too small even for page faults")));
    EXPECT_FALSE(process.pages);
    EXPECT_FALSE(target.probed());
}

TEST(BudgetInForce, ASmallOneHoldsOnlyWhereProbesGoAtOnce) {
    if (!kernel_has_multi_links()) return expect_pages_instead("0.1");
    Puppet target;
    Attached attached(target, {"--budget", "0.1"});
    EXPECT_TRUE(eventually([&] { return target.probed(); }));
    EXPECT_FALSE(attached.stop().snapshot.processes.at(0).pages);
}

}  // namespace
}  // namespace heaptap::test
