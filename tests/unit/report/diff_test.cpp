#include "report/text/diff_report.h"

#include "report/text/diff_remarks.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using GateResult = GateVerdict::Result;

GateVerdict gate(const Snapshot& before, const Snapshot& after, DiffMetric metric, const DiffLimit& limit) {
    return judge_diff(diff_snapshots(before, after, {.metric = metric}), limit, false);
}

/// Another pid, other frames, and a compiler that cloned `parse`.
Snapshot rebuilt_shop() {
    Snapshot snapshot;
    add_process(snapshot, 900, "shop");
    add_site(snapshot, {"parse.isra.0", "main"}, 8 * kMiB);
    add_site(snapshot, {"greet", "main"}, kMiB);
    add_site(snapshot, {}, kMiB);
    return snapshot;
}

TEST(Diff, MatchesCallersByNameAndSortsByChange) {
    EXPECT_EQ(diff_report(diff_snapshots(shop_snapshot(), rebuilt_shop()), 2),
              R"(Live heap +3.00 MiB, from 7.00 MiB to 10.0 MiB

     CHANGE       OLD       NEW  CALLER
  +6.00 MiB  2.00 MiB  8.00 MiB  parse  shop.cpp:10
  -4.00 MiB  4.00 MiB       0 B  remember  shop.cpp:20
  +1.00 MiB       0 B  1.00 MiB  in 1 more caller

The heap peak rose from 14.0 MiB to 20.0 MiB; compare that with --metric peak.
The bytes allocated rose from 14.0 MiB to 20.0 MiB; compare that with --metric allocated.
)");
    EXPECT_THAT(diff_report(diff_snapshots(shop_snapshot(), shop_snapshot()), 2), HasSubstr("No caller changed"));
}

TEST(Diff, EstimatesStayMarked) {
    const std::string report = diff_report(diff_snapshots(estimated_shop_snapshot(), rebuilt_shop()), 10);
    EXPECT_THAT(report, HasSubstr("Live heap ~+3.00 MiB +/-16%, from ~7.00 MiB to 10.0 MiB"));
    EXPECT_THAT(report, HasSubstr("In the old snapshot, the figures of shop (pid 412) cover only what was allocated"));
}

TEST(Diff, AnUnmeasuredHeapIsNotAnEmptyOne) {
    Snapshot before = shop_snapshot();
    Snapshot after = rebuilt_shop();
    after.processes[0].heap.reset();
    after.processes[0].untraced_reason = "stripped";
    EXPECT_THAT(error_of([&] { check_comparable(diff_snapshots(before, after)); }),
                HasSubstr("not traced in the new snapshot (stripped)"));
    EXPECT_THAT(error_of([&] { check_comparable(diff_snapshots(Snapshot{}, before)); }),
                HasSubstr("old snapshot holds no traced heap"));

    for (Snapshot* snapshot : {&before, &after}) {
        add_process(*snapshot, 5, "watched").heap.reset();
        add_process(*snapshot, 6, "cache");
        add_site(*snapshot, {"fill"}, snapshot == &after ? 300 : 100);
    }
    const Diff diff = diff_snapshots(before, after);
    EXPECT_EQ(diff.total.rise(), 200);
    EXPECT_THAT(diff_remarks(diff),
                testing::IsSupersetOf({HasSubstr("Left out of both sides: the heap of shop (pid 900)"),
                                       HasSubstr("new snapshot, the heap of watched (pid 5) is not")}));
    EXPECT_EQ(judge_diff(diff, {.amount = 200}, false).result, GateResult::Undecided);

    after.processes[0].unit = "job-2.scope";
    EXPECT_EQ(gate(before, after, DiffMetric::Live, {.amount = 200}).result, GateResult::Undecided);
}

TEST(Diff, ARestartedServiceCountsOnce) {
    Snapshot after = shop_snapshot();
    after.processes[0].state = ProcessState::Exited;
    EXPECT_EQ(diff_snapshots(shop_snapshot(), after).total.after, 7 * kMiB);
    add_process(after, 900, "shop");
    add_site(after, {"parse"}, kMiB);
    const Snapshot before = shop_snapshot();
    const Diff diff = diff_snapshots(before, after);
    EXPECT_EQ(diff.total.after, kMiB);
    EXPECT_THAT(diff_remarks(diff), testing::Contains(HasSubstr("1 ended process")));
}

/// A finished `make` and its compilers, each of which had a peak of twice the given bytes.
Snapshot build_with(const std::vector<Bytes>& compilers) {
    Snapshot snapshot;
    add_process(snapshot, 1, "make");
    add_site(snapshot, {"read_rules"}, 50);
    for (const Bytes bytes : compilers) {
        add_process(snapshot, static_cast<int>(snapshot.processes.size()) + 1, "a-compiler-with").parent_pid = Pid{1};
        add_site(snapshot, {"optimise"}, bytes);
    }
    for (Process& process : snapshot.processes) {
        process.state = ProcessState::Exited;
        process.max_rss_bytes = 10 * process.heap->live_bytes;
        process.heap->overhead_ratio = 0.5;
    }
    return snapshot;
}

TEST(Diff, PeaksTakeTheLargestProcessOfEachProgramAndTheOthersAddUp) {
    const Snapshot before = build_with({1000});
    const Snapshot after = build_with({1000, 3000, 1000});
    const auto rise = [&](DiffMetric metric) {
        const Diff diff = diff_snapshots(before, after, {.metric = metric});
        EXPECT_EQ(diff.rows.size(), 1);
        EXPECT_EQ(diff.rows.at(0).change.rise(), diff.total.rise());
        return diff.total.rise();
    };
    EXPECT_EQ(rise(DiffMetric::Live), 4000);
    EXPECT_EQ(rise(DiffMetric::Peak), 4000);
    EXPECT_EQ(rise(DiffMetric::Allocated), 8000);
    EXPECT_EQ(rise(DiffMetric::Allocations), 4);
    EXPECT_EQ(rise(DiffMetric::MaxRss), 20'000);

    const auto only = [&](const char* comm) {
        return diff_snapshots(before, after, {.filter = {.comms = {comm}}}).total;
    };
    EXPECT_EQ(only("make").after, 50);
    EXPECT_EQ(only("a-compiler-with-a-long-name").after, 5000);
}

TEST(Diff, APercentageIsOfTheOldTotal) {
    const Snapshot before = build_with({950});
    EXPECT_EQ(gate(before, build_with({1050}), DiffMetric::Live, {.percent = 10}).result, GateResult::Passed);
    EXPECT_EQ(gate(before, build_with({1051}), DiffMetric::Live, {.percent = 10}).reason,
              "the live heap rose by 101 bytes, which is over the limit of 10% (100)");
    EXPECT_EQ((DiffLimit{.percent = 1000}.allowed_rise({.before = 0, .after = 1})), 0);
}

TEST(Diff, WhatWasNotSeenDoesNotPass) {
    const Snapshot before = build_with({1000, 10});
    const auto doubt = [&](DiffMetric metric, const std::function<void(Snapshot&, Process&)>& spoil) {
        Snapshot after = before;
        spoil(after, after.processes.back());
        const Diff diff = diff_snapshots(before, after, {.metric = metric});
        EXPECT_EQ(judge_diff(diff, {}, true).result, GateResult::Passed);
        const GateVerdict verdict = judge_diff(diff, {}, false);
        EXPECT_EQ(verdict.result, GateResult::Undecided);
        return verdict.reason;
    };
    EXPECT_THAT(doubt(DiffMetric::Peak, [](auto&, Process& last) { last.heap->peak_bytes.reset(); }),
                HasSubstr("heap peak of a-compiler-with (pid 3) is unknown in the new snapshot"));
    EXPECT_THAT(doubt(DiffMetric::MaxRss, [](auto&, Process& last) { last.max_rss_bytes.reset(); }),
                HasSubstr("max RSS of a-compiler-with (pid 3) is unknown"));
    EXPECT_THAT(doubt(DiffMetric::Peak, [](auto&, Process& last) { last.heap->blind_spots = {{"moved_code"}}; }),
                HasSubstr("(pid 3) in the new snapshot are incomplete (moved_code)"));
    EXPECT_THAT(doubt(DiffMetric::Live, [](auto&, Process& last) { last.heap->caveats.incomplete = true; }),
                HasSubstr("are incomplete"));
    EXPECT_THAT(doubt(DiffMetric::MaxRss, [](Snapshot& all, auto&) { all.dropped_processes = 2; }),
                HasSubstr("no room for 2 ended programs"));
}

TEST(Diff, RemarksOnAFailedCommandButNotOnItsChildrenOrItsOverhead) {
    const Snapshot before = build_with(std::vector<Bytes>(20, 10));
    Snapshot after = before;
    after.processes[1].exit_code = 1;
    EXPECT_THAT(diff_remarks(diff_snapshots(before, after)), testing::IsEmpty());
    after.processes[0].exit_code = 2;
    EXPECT_THAT(diff_remarks(diff_snapshots(before, after, {.filter = {.pids = {Pid{3}}}})),
                testing::ElementsAre(testing::MatchesRegex("The new run failed.* exited with status 2.")));
}

}  // namespace
}  // namespace heaptap::test
