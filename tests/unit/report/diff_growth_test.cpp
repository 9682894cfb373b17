#include <nlohmann/json.hpp>

#include "base/error.h"
#include "report/text/diff_report.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using Gate = GateVerdict::Result;

constexpr double kOldRate = 52 * 1024;

/// As `explain` saves it. A restart has made every later one smaller than the first.
Snapshot watched_shop(GrowthVerdict verdict, double rate, int pid = 900) {
    Snapshot snapshot{.verdict = verdict};
    add_process(snapshot, pid, "shop");
    add_site(snapshot, {"remember", "main"}, pid == 900 ? kMiB : 64 * kMiB);
    Process& process = snapshot.processes[0];
    process.verdict = verdict;
    process.watched_seconds = pid == 900 ? 12 : 25;
    process.findings = {
        {.bytes = kMiB, .growth_bytes_per_second = rate, .held_by = std::vector<std::string>{"visitors"}}};
    if (verdict == GrowthVerdict::Steady) process.hidden_growth_bytes_per_second = 3 * 1024;
    return snapshot;
}

Snapshot leaking_shop() { return watched_shop(GrowthVerdict::Growing, kOldRate, 412); }

Gate gate_on(const Snapshot& before, const Snapshot& after, std::optional<DiffMetric> metric, const DiffLimit& limit,
             bool allow_incomplete = false) {
    return judge_diff(diff_snapshots(before, after, {.metric = metric}), limit, allow_incomplete).result;
}

TEST(GrowthDiff, LeadsWithBothVerdictsAndWatches) {
    const Snapshot before = leaking_shop();
    const Snapshot fixed = watched_shop(GrowthVerdict::Steady, 0);
    const std::string lead =
        "shop was growing by 52.0 KiB/s, and is now steady (a leak under 3.00 KiB/s could hide).\n"
        "It was watched for 25.0 s, and then for 12.0 s.\n";
    EXPECT_EQ(diff_report(diff_snapshots(before, fixed), 5), lead + R"(
       CHANGE         OLD    NEW  FINDING
  -52.0 KiB/s  52.0 KiB/s  0 B/s  visitors
)");
    EXPECT_THAT(diff_report(diff_snapshots(before, fixed, {.metric = DiffMetric::Live}), 5), testing::StartsWith(lead));

    const auto json = nlohmann::json::parse(diff_json(diff_snapshots(before, fixed), std::nullopt));
    EXPECT_EQ(json["metric"], "growth");
    EXPECT_EQ(json["change"], -kOldRate);
    EXPECT_EQ(json["snapshots"]["old"]["growth_bytes_per_second"], kOldRate);
    EXPECT_EQ(json["snapshots"]["old"]["watched_seconds"], 25);
    EXPECT_EQ(json["snapshots"]["new"]["verdict"], "steady");
    EXPECT_EQ(json["snapshots"]["new"]["hidden_growth_bytes_per_second"], 3 * 1024);
}

TEST(GrowthDiff, ARestartPassesNoGateAndAFixPassesAll) {
    const Snapshot unfixed = watched_shop(GrowthVerdict::Growing, kOldRate - 100);
    const Snapshot fixed = watched_shop(GrowthVerdict::Steady, 0);
    for (const std::optional<DiffMetric> metric :
         {std::optional<DiffMetric>(), {DiffMetric::Live}, {DiffMetric::Peak}}) {
        for (const DiffLimit& limit : {DiffLimit{.percent = 10}, DiffLimit{.amount = kMiB}, DiffLimit{}}) {
            EXPECT_EQ(gate_on(leaking_shop(), unfixed, metric, limit, true), Gate::Exceeded);
            EXPECT_EQ(gate_on(leaking_shop(), fixed, metric, limit), Gate::Passed);
        }
    }
}

TEST(GrowthDiff, TheLimitIsOnTheNewRateAndItsInterval) {
    Snapshot slower = watched_shop(GrowthVerdict::Growing, 4000);
    EXPECT_EQ(gate_on(leaking_shop(), slower, DiffMetric::Growth, {.amount = 3000}), Gate::Exceeded);
    EXPECT_EQ(gate_on(leaking_shop(), slower, DiffMetric::Growth, {.percent = 5}), Gate::Exceeded);
    EXPECT_EQ(gate_on(leaking_shop(), slower, DiffMetric::Growth, {.percent = 10}), Gate::Passed);
    slower.processes[0].growth_high = 9000;
    EXPECT_EQ(gate_on(leaking_shop(), slower, DiffMetric::Growth, {.percent = 10}), Gate::Undecided);
}

TEST(GrowthDiff, SteadyIsNoFixIfTheOldLeakCouldHide) {
    Snapshot noisy = watched_shop(GrowthVerdict::Steady, 0);
    noisy.processes[0].hidden_growth_bytes_per_second = 2 * kOldRate;
    for (const DiffLimit& limit : {DiffLimit{.percent = 10}, DiffLimit{.amount = kMiB}, DiffLimit{}})
        EXPECT_EQ(gate_on(leaking_shop(), noisy, std::nullopt, limit), Gate::Undecided);
    noisy.processes[0].hidden_growth_bytes_per_second.reset();  // as in a released snapshot
    EXPECT_EQ(gate_on(leaking_shop(), noisy, std::nullopt, {.percent = 10}), Gate::Passed);
}

TEST(GrowthDiff, UndecidedIsNeitherZeroNorAPass) {
    const Snapshot before = leaking_shop();
    const Snapshot open = watched_shop(GrowthVerdict::Undecided, 0);
    for (const std::optional<DiffMetric> metric :
         {std::optional<DiffMetric>(), {DiffMetric::Live}, {DiffMetric::Growth}})
        EXPECT_EQ(gate_on(before, open, metric, {.amount = kMiB}, true), Gate::Undecided);
    EXPECT_EQ(gate_on(open, watched_shop(GrowthVerdict::Steady, 0), DiffMetric::Growth, {.amount = kMiB}),
              Gate::Undecided);
    EXPECT_THAT(diff_report(diff_snapshots(before, open), 5), testing::Not(HasSubstr("0 B")));
    const auto json = nlohmann::json::parse(diff_json(diff_snapshots(before, open), std::nullopt));
    EXPECT_EQ(json["old"], kOldRate);
    for (const char* field : {"new", "change", "change_ratio"}) EXPECT_TRUE(json[field].is_null()) << field;
}

TEST(GrowthDiff, ASnapshotWithoutAVerdictShowsNoFix) {
    const Snapshot before = leaking_shop();
    Snapshot traced = watched_shop(GrowthVerdict::Steady, 0);
    traced.verdict = traced.processes[0].verdict = std::nullopt;
    EXPECT_EQ(gate_on(before, traced, std::nullopt, {.percent = 10}), Gate::Undecided);
    EXPECT_THAT([&] { check_comparable(diff_snapshots(before, traced, {.metric = DiffMetric::Growth})); },
                testing::ThrowsMessage<Error>(HasSubstr("heaptap explain")));
}

TEST(GrowthDiff, OfADaemonsSnapshotOnlyTheExplainedProgramCounts) {
    Snapshot daemon = leaking_shop();
    daemon.verdict.reset();
    daemon.processes.push_back(watched_shop(GrowthVerdict::Growing, 9 * kOldRate, 77).processes[0]);
    daemon.processes[1].comm = "other";
    const Snapshot fixed = watched_shop(GrowthVerdict::Steady, 0);
    EXPECT_EQ(diff_snapshots(daemon, fixed).total.before, kOldRate);
    EXPECT_EQ(gate_on(daemon, fixed, std::nullopt, {.percent = 10}), Gate::Passed);

    Snapshot later = fixed;
    later.verdict.reset();
    EXPECT_EQ(gate_on(daemon, later, std::nullopt, {.percent = 10}), Gate::Undecided);
}

TEST(GrowthDiff, TwoSnapshotsOfOneTraceAreStillComparedByLiveBytes) {
    Snapshot daemon = leaking_shop();
    daemon.verdict.reset();
    daemon.processes[0].image_id = ImageId{3};
    EXPECT_EQ(diff_snapshots(daemon, daemon).metric, DiffMetric::Live);
    EXPECT_EQ(gate_on(daemon, daemon, std::nullopt, {.percent = 10}), Gate::Passed);
}

}  // namespace
}  // namespace heaptap::test
