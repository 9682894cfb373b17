// The budget on real processes, judged by counting, never by timing.
#include <fmt/core.h>

#include "puppet.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

TEST(BudgetInForce, AQuietProcessIsTracedWithoutABreak) {
    Puppet target;
    Attached attached(target, {});
    target.ask("leak 5 100000");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_EQ(heap_of(snapshot.processes.at(0)).caveats, (Caveats{.sampled = true}));
    EXPECT_EQ(heap_of(snapshot.processes[0]).coverage_ratio, 1);
    EXPECT_EQ(sum_over(snapshot, "leak").live_bytes, 500'000U);
}

TEST(BudgetInForce, HitsAtTheirMeasuredPriceStayWithinItWhenAProcessTurnsBusy) {
    Puppet target;
    Attached attached(target, {"-d", "15s"});
    target.ask("busy");
    const Traced traced = attached.finish();
    const Process& process = traced.snapshot.processes.at(0);
    const Heap& heap = heap_of(process);

    EXPECT_TRUE(heap.caveats.windowed);
    EXPECT_GT(heap.probe_hits, 100U);
    EXPECT_EQ(heap.peak_bytes, std::nullopt);
    if (process.pages) {
        EXPECT_THAT(traced.out, HasSubstr("--pages"));  // the kernel closed too slowly, and heaptap says so
        return;
    }
    // The last window is paid for only afterwards, and may be a large one where closing is slow.
    EXPECT_LT(heap.overhead_ratio, 0.035);
    EXPECT_LT(heap.coverage_ratio, 0.25);
}

TEST(BudgetInForce, ALibraryLoadedByABusyProcessIsNamedWithoutMappingRecords) {
    Child python({"/usr/bin/python3", "-uc", R"(
import ctypes, sys
def repeat(action, times):
    for _ in range(times): action()
print()
input(); repeat(lambda: bytearray(1000), 100000); print()
input(); repeat(ctypes.CDLL(sys.argv[1]).in_plugin, 10000); print()
input()
)",
                  program_path("puppet_plugin.so")});
    python.read_line();
    Attached attached(python, {});
    python.ask("");
    sleep(4);  // for the next window, which the second burst then falls into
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
        if (keeper_too) kill(keeper_of(attached), SIGSTOP);
        attached.tracer().signal(SIGSTOP);
        EXPECT_TRUE(eventually([&] { return !target.probed(); }));
        attached.tracer().signal(SIGCONT);
        EXPECT_TRUE(eventually([&] { return target.probed(); }));
        EXPECT_TRUE(heap_of(attached.stop().snapshot.processes.at(0)).caveats.incomplete);
    }
}

TEST(BudgetInForce, OneThatNoKernelCanHoldGivesWayToPages) {
    Puppet target;
    Attached attached(target, {"--budget", "0.001"});
    EXPECT_FALSE(target.probed());
    sleep(1);
    target.ask("touch 16");
    const Process process = attached.stop().snapshot.processes.at(0);
    EXPECT_THAT(process.untraced_reason.value(), HasSubstr("--pages"));
    EXPECT_FALSE(process.pages.value().sites.empty());
}

class LeakShapes : public testing::TestWithParam<const char*> {};

// Each site is held against its own allocated bytes, which come from the same samples, so the test needs no clock.
TEST_P(LeakShapes, LeaksAreLiveAndWhatWasFreedUnseenIsNot) {
    Child service({"env", fmt::format("LD_PRELOAD={}", GetParam()), program_path("leak_shapes")});
    ASSERT_TRUE(eventually([&] { return read_text("/proc/" + service.pid_text() + "/comm") == "leak_shapes\n"; }));
    Attached attached(service, {"--budget", "10"});
    service.read_line();
    sleep(20);
    const Snapshot snapshot = attached.stop().snapshot;
    ASSERT_TRUE(heap_of(snapshot.processes.at(0)).caveats.windowed);

    const auto live_share = [&](std::string_view function) {
        const Counts counts = sum_over(snapshot, function);
        return static_cast<double>(counts.live_bytes) / static_cast<double>(std::max<Bytes>(counts.allocated_bytes, 1));
    };
    for (const char* leak : {"plain_leak", "written_leak", "thread_leak"}) EXPECT_GT(live_share(leak), 0.5) << leak;
    for (const char* freed : {"handle_request", "dropped_pile", "uniform_cache"})
        EXPECT_LT(live_share(freed), 0.3) << freed;
}

INSTANTIATE_TEST_SUITE_P(Under, LeakShapes,
                         testing::Values("libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                         "libmimalloc.so.2"),
                         [](const auto& test) { return std::string(test.param, std::strcspn(test.param, "._")); });

}  // namespace
}  // namespace heaptap::test
