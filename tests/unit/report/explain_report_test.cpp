#include "report/text/explain_report.h"

#include <gmock/gmock.h>

#include "callers/callers.h"
#include "report/views/finding_sites.h"
#include "report/words/finding_words.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct Explained : testing::Test {
    Process& add(int pid, GrowthVerdict verdict, double growth = 0) {
        const Stack stack = add_stack(snapshot, {"operator new(unsigned long)", "remember(int)", "main"});
        Process& process = add_process(snapshot, pid, "shop");
        process.verdict = verdict;
        process.verdict_reason = "Its reason.";
        process.watched_seconds = 30;
        process.rss_bytes = 100 * kMiB;
        process.pss_bytes = 40 * kMiB;
        process.findings = {{.bytes = 50 * kMiB,
                             .blocks = 5,
                             .growth_bytes_per_second = growth,
                             .held_by = std::vector<std::string>{"cache"},
                             .stack = stack,
                             .facts = {{.main_blocks = {{BlockName::of_type("Page"), 5}}}}}};
        return process;
    }
    std::string text() {
        put_into_words(snapshot, {});
        return explain_report(snapshot, explanation_of(snapshot), {});
    }

    Snapshot snapshot;
};

TEST_F(Explained, ASummaryGetsGrowthAndCallerHoweverOftenItIsCompleted) {
    const Finding& finding = add(1, GrowthVerdict::Growing, kMiB).findings[0];
    put_into_words(snapshot, {"remember"});
    EXPECT_EQ(finding.summary, "cache holds 50.0 MiB and gains 1.00 MiB/s: 5 Page, allocated in main (shop.cpp:30)");
    put_into_words(snapshot, {});
    EXPECT_EQ(finding.summary,
              "cache holds 50.0 MiB and gains 1.00 MiB/s: 5 Page, allocated in remember (shop.cpp:20)");
}

TEST_F(Explained, NamesTheCallThatMostSamplesComeThrough) {
    Finding& finding = add(1, GrowthVerdict::Growing, kMiB).findings[0];
    finding.stack = add_stack(snapshot, {"malloc", "copy_node", "prepare", "dispatch", "main"});
    EXPECT_THAT(text(), Not(HasSubstr("Most samples")));
    finding.common_frames = 2;
    EXPECT_THAT(text(), HasSubstr("Most samples share this stack as far as dispatch, where it calls prepare."));
}

TEST_F(Explained, PrivateGrowthAddsUpAndSharedGrowthCountsOnce) {
    for (const int pid : {1, 2, 3}) {
        add(pid, GrowthVerdict::Growing, kMiB)
            .findings.push_back(
                {.kind = MemoryKind::Shared, .bytes = 9 * kMiB, .growth_bytes_per_second = kMiB, .place = "zone"});
    }
    EXPECT_EQ(explanation_of(snapshot).findings.size(), 2);
    EXPECT_THAT(text(), AllOf(HasSubstr("shop (3 processes) is growing: +4.00 MiB/s"),
                              HasSubstr("together they gain 3.00 MiB/s"), HasSubstr("Total  120 MiB in 3")));
}

TEST_F(Explained, TheTimeLeftIsThatOfTheCgroupThatFillsFirstWithoutItsPageCache) {
    add(1, GrowthVerdict::Growing, kMiB);
    EXPECT_THAT(text(), Not(HasSubstr("Reached")));
    snapshot.processes[0].machine_memory = {"", 20'000 * kMiB, 2000 * kMiB};
    EXPECT_THAT(text(),
                HasSubstr("Reached in about 5 hours at this rate. No cgroup's limit comes before the machine's"));
    snapshot.processes[0].memory_limit = {"/roomy", 9000 * kMiB, 100 * kMiB, 0};
    for (const int pid : {2, 3})
        add(pid, GrowthVerdict::Growing, kMiB).memory_limit = {"/tight", 1000 * kMiB, 900 * kMiB, 500 * kMiB};
    EXPECT_THAT(text(), HasSubstr("about 5 minutes at this rate. The cgroup /tight uses 400 MiB"));
}

TEST_F(Explained, ABriefChildLeavesAServiceSteadyButOneThatGrowsUnexaminedDoesNot) {
    add(1, GrowthVerdict::Steady);
    add(2, GrowthVerdict::Undecided).watched_seconds = 1;
    EXPECT_THAT(text(), AllOf(HasSubstr("is steady"), HasSubstr("Not examined: shop (pid 2)")));
    snapshot.processes[1].rss_growth_bytes_per_second = 5000;
    snapshot.processes[1].findings.clear();
    EXPECT_THAT(text(),
                AllOf(HasSubstr("undecided"), HasSubstr("RSS rises by"), HasSubstr("`heaptap explain 2 -d 2m`")));
}

TEST_F(Explained, TheHeadlineCountsLikeWorkersAndIsMarkedIfItLeavesOutOthers) {
    add(1, GrowthVerdict::Growing, kMiB);
    EXPECT_THAT(text(), Not(HasSubstr("at least")));
    add_process(snapshot, 2, "shop").rss_growth_bytes_per_second = kMiB;
    EXPECT_THAT(text(), HasSubstr("shop (2 processes) is growing: +2.00 MiB/s"));
    add_process(snapshot, 3, "mailer").rss_growth_bytes_per_second = kMiB;
    EXPECT_THAT(text(), HasSubstr("is growing: at least +2.00 MiB/s"));
}

TEST_F(Explained, ARateThatFallsGetsNoFigureForAnHour) {
    add(1, GrowthVerdict::Growing, kMiB).slowing = true;
    EXPECT_THAT(text(), AllOf(HasSubstr("and slowing"), Not(HasSubstr("an hour"))));
}

TEST_F(Explained, NextNamesOnlyALineOfTheProgramsOwnThatTheSamplesAgreeOn) {
    Finding& finding = add(1, GrowthVerdict::Growing, kMiB).findings[0];
    finding.stack = add_stack(snapshot, {"insert", "rehash", "merge", "parse", "copy", "place", "main"});
    EXPECT_THAT(text(), HasSubstr("Start at shop.cpp:10."));
    const auto frame = [&](std::size_t position) -> Frame& {
        return snapshot.frames[raw(finding.stack->at(position))];
    };
    for (std::size_t position = 0; position < 5; position++) frame(position).file = "/usr/include/protobuf/map.h";
    EXPECT_THAT(text(), AllOf(HasSubstr("Start at shop.cpp:60."), HasSubstr("... place  shop.cpp:60")));

    finding.confidence = Confidence::Low;
    EXPECT_THAT(text(), AllOf(HasSubstr("perhaps allocated in"), Not(HasSubstr("Start at"))));
    finding.confidence = Confidence::High;
    frame(5).file = "/usr/share/cargo/registry/tokio/core.rs";  // so main only starts the framework
    EXPECT_THAT(text(), Not(HasSubstr("Start at")));
}

TEST_F(Explained, AFindingWithoutFactsKeepsItsSentences) {
    Finding& finding = add(1, GrowthVerdict::Growing, kMiB).findings[0];
    finding.facts.reset();
    finding.description = "cache holds 50.0 MiB: 5 Page";
    finding.evidence = {"Its evidence."};
    put_into_words(snapshot, {"remember"});
    EXPECT_EQ(finding.summary, "cache holds 50.0 MiB: 5 Page, growing by 1.00 MiB/s, allocated in main (shop.cpp:30)");
    EXPECT_EQ(finding.evidence, std::vector<std::string>{"Its evidence."});
}

TEST_F(Explained, NamesStayText) {
    Process& process = add(1, GrowthVerdict::Undecided);
    process.comm = process.findings[0].held_by->front() = "\x1b[2J";
    process.verdict_reason = "\x1b[2J";
    process.memory_limit = {"\x1b[2J", 2, 1, 0};
    EXPECT_THAT(text(), Not(HasSubstr("\x1b")));
}

TEST_F(Explained, TheFindingsAloneKeepTheirFramesAndNoOthers) {
    snapshot = shop_snapshot();
    add(1, GrowthVerdict::Growing, kMiB);
    const Snapshot alone = only_explanations(snapshot);
    ASSERT_EQ(alone.processes.size(), 1);
    EXPECT_EQ(alone.frames.size(), 3);
    EXPECT_EQ(alone.frame(alone.processes[0].findings[0].stack->at(1)).function, "remember(int)");
}

}  // namespace
}  // namespace heaptap::test
