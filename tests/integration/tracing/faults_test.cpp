// Whatever goes wrong, the target is unharmed, and figures are right or marked incomplete.
#include <fmt/core.h>

#include "puppet.h"
#include "startup_stages.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

TEST(Faults, FullPerfBuffersCostThePeakButNoByte) {
    Puppet target;
    Attached attached(target, {"--exact"});
    target.ask("leak 1 10");
    target.ask("churn 1 10");
    attached.tracer().signal(SIGSTOP);
    target.ask("churn 100000 10");
    target.ask("leak 5000 10");
    attached.tracer().signal(SIGCONT);
    const Snapshot snapshot = attached.stop().snapshot;

    EXPECT_EQ(sum_over(snapshot, "churn"), (Counts{100'001, 1'000'010, 0, 0}));
    EXPECT_EQ(sum_over(snapshot, "leak"), (Counts{5001, 50'010, 5001, 50'010}));
    EXPECT_FALSE(heap_of(snapshot.processes.at(0)).caveats.incomplete);
    EXPECT_EQ(heap_of(snapshot.processes[0]).peak_bytes, std::nullopt);
}

TEST(Faults, AFullTableOfSpilledSitesIsCounted) {
    Puppet target;
    Attached attached(target, {"--exact"});
    attached.tracer().signal(SIGSTOP);
    target.ask("branches 17");
    attached.tracer().signal(SIGCONT);
    const Snapshot snapshot = attached.stop().snapshot;

    const Heap& heap = heap_of(snapshot.processes.at(0));
    EXPECT_TRUE(heap.caveats.incomplete);
    EXPECT_LT(heap.allocations, 1U << 17);
    EXPECT_EQ(sum_over(snapshot, "branch").allocations + heap.lost_events, 1U << 17);
}

TEST(Faults, AProcessThatFillsTheBlockTableDoesNotBlindAnother) {
    Puppet hoarder;
    Puppet modest;
    Attached attached({"-p", hoarder.pid_text() + "," + modest.pid_text(), "--exact", "--max-blocks", "4096"});
    hoarder.ask("leak 5000 10");
    modest.ask("leak 50 1000");
    const Traced traced = attached.stop();

    EXPECT_THAT(traced.out, HasSubstr("--max-blocks"));
    ASSERT_EQ(traced.snapshot.processes.size(), 2U);
    for (const Process& process : traced.snapshot.processes) {
        const Heap& heap = heap_of(process);
        const bool hoards = raw(process.pid) == hoarder.pid();
        EXPECT_EQ(heap.caveats.incomplete, hoards);
        EXPECT_EQ(heap.allocated_bytes, 50'000U);
        EXPECT_EQ(heap.live_blocks + heap.lost_events, hoards ? 5000U : 50U);
    }
}

TEST(Faults, FullUnwindTablesCostNoFrame) {
    for (const char* setting : {"HEAPTAP_TABLE_SIZE=unwind_chunks:1", "HEAPTAP_TABLE_SIZE=modules:1"}) {
        const Snapshot snapshot = trace_with(setting, {program_path("case_realloc")});
        EXPECT_EQ(sum_over(snapshot, "doubling").allocations, 17U) << setting;
        for (const Site& site : heap_of(snapshot.processes.at(0)).sites) EXPECT_EQ(site.stack_end, "root") << setting;
    }
}

TEST(Faults, AFullThreadTableIsCounted) {
    const Snapshot snapshot = trace_with("HEAPTAP_TABLE_SIZE=threads:1", {program_path("case_realloc")});
    EXPECT_TRUE(heap_of(snapshot.processes.at(0)).caveats.incomplete);
    EXPECT_GE(lost_to(snapshot, "thread_table_full"), 17U);
}

TEST(Faults, AFullTableOfTracesLeavesTheNextProcessWatchedAndSaysSo) {
    // One of the two slots is heaptap's own.
    const TemporaryFolder folder;
    Puppet first;
    Puppet second;
    const Outcome outcome = run({"env", "HEAPTAP_TABLE_SIZE=trace_slots:2", heaptap_path(), "attach", "--exact", "-d",
                                 "100ms", "-p", first.pid_text() + "," + second.pid_text(), "-o", folder / "out"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::vector<Process> processes = load_snapshot(folder / "out").processes;
    ASSERT_EQ(processes.size(), 2U);
    const Process& left_out = processes[processes[0].heap ? 1 : 0];
    EXPECT_NE(processes[0].heap.has_value(), processes[1].heap.has_value());
    EXPECT_THAT(left_out.untraced_reason.value(), HasSubstr("full"));
    EXPECT_GT(left_out.rss_bytes, 0U);
}

TEST(Faults, AFullImageTableIsCounted) {
    const Snapshot snapshot = trace_with("HEAPTAP_TABLE_SIZE=images:2", {"sh", "-c", "sh -c '/bin/true; :'; :"});
    EXPECT_GT(lost_to(snapshot, "process_event"), 0U);
}

TEST(Faults, AFullTableOfAddressSpacesLeavesMaxRssUnknown) {
    const Snapshot snapshot = trace_with("HEAPTAP_TABLE_SIZE=address_spaces:1", {"sh", "-c", "/bin/true; :"});
    EXPECT_EQ(process_named(snapshot, "true").max_rss_bytes, std::nullopt);
    EXPECT_THAT(process_named(snapshot, "true").notes, testing::Contains(HasSubstr("unknown")));
}

TEST(Faults, AFullDiskCostsTheFileButNotTheReport) {
    const TemporaryFolder folder;
    const Outcome outcome =
        run({"unshare", "--mount", "sh", "-c",
             R"(mount -t tmpfs -o size=4k none "$1" && "$0" run -o "$1/out" -- "$2"; echo $?; ls -A "$1")",
             heaptap_path(), folder.path(), program_path("case_stacks")});
    EXPECT_EQ(outcome.out, "125\n");
    EXPECT_THAT(outcome.err, HasSubstr("No space left"));
    EXPECT_THAT(outcome.err, HasSubstr("under_huge_frame"));
}

TEST(Faults, ATargetKilledWhileHeaptapStartsGivesAnError) {
    for (const StartupStage& stage : kStartupStages) {
        Puppet target;
        HeldHeaptap tracer({"attach", "--exact", "-p", target.pid_text()});
        tracer.at(stage, [&] {
            target.signal(SIGKILL);
            target.finish();
        });
        const Outcome outcome = tracer.finish();
        EXPECT_EQ(outcome.status, 1) << stage.name;
        EXPECT_THAT(outcome.err, HasSubstr(target.pid_text())) << stage.name;
    }
}

TEST(Faults, ATargetKilledOnceItIsProbedGivesAReport) {
    Puppet target;
    target.ask("busy");
    Child tracer({heaptap_path(), "attach", "--exact", "-p", target.pid_text()});
    ASSERT_TRUE(eventually([&] { return target.probed(); }));
    target.signal(SIGKILL);
    const Outcome outcome = tracer.finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr(fmt::format("(pid {}), killed by SIGKILL", target.pid())));
}

TEST(Faults, HeaptapKilledAtAnyPointLeavesNoProbeAndNoFile) {
    Puppet target;
    target.ask("busy");
    const TemporaryFolder folder;
    const Arguments attach{"attach", "--exact", "-p", target.pid_text(), "-o", folder / "out"};
    const auto expect_no_probe = [&](Child& tracer) {
        EXPECT_EQ(tracer.finish().status, 128 + SIGKILL);
        EXPECT_TRUE(eventually([&] { return !target.probed(); }));
    };
    for (const StartupStage& stage : kStartupStages) {
        HeldHeaptap tracer(attach);
        tracer.at(stage, [&] { tracer.signal(SIGKILL); });
        expect_no_probe(tracer);
    }
    for (const bool ready : {false, true}) {
        Child tracer(joined({heaptap_path()}, attach));
        ASSERT_TRUE(eventually([&] { return target.probed(); }));
        if (ready) tracer.wait_for_err("heaptap: tracing");
        tracer.signal(SIGKILL);
        expect_no_probe(tracer);
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(Faults, ACommandRunsOnWhenHeaptapIsKilled) {
    const TemporaryFolder folder;
    Child tracer(
        {heaptap_path(), "run", "--", "sh", "-c", "echo; for i in $(seq 30); do /bin/true || exit; done; touch done"},
        folder.path());
    tracer.read_line();
    tracer.signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return std::filesystem::exists(folder / "done"); }));
}

TEST(Faults, AKilledKeeperIsReplacedAndTheGapAdmitted) {
    Puppet target;
    Attached attached(target, {"--exact"});
    const pid_t keeper = keeper_of(attached.tracer());
    kill(keeper, SIGKILL);
    ASSERT_TRUE(
        eventually([&] { return !std::filesystem::exists(fmt::format("/proc/{}", keeper)) && target.probed(); }));
    EXPECT_TRUE(heap_of(attached.stop().snapshot.processes.at(0)).caveats.incomplete);
}

TEST(Faults, TwoHeaptapsOnOneProcessBothCountRight) {
    Puppet target;
    Attached first(target, {"--exact"});
    Attached second(target, {"--exact"});
    target.ask("leak 100 10");
    EXPECT_EQ(sum_over(first.stop().snapshot, "leak"), (Counts{100, 1000, 100, 1000}));
    target.ask("leak 100 10");
    EXPECT_EQ(sum_over(second.stop().snapshot, "leak"), (Counts{200, 2000, 200, 2000}));
    EXPECT_FALSE(target.probed());
}

}  // namespace
}  // namespace heaptap::test
