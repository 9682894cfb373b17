#include "report/text/text_report.h"

#include <algorithm>

#include "report/text/maxrss_report.h"
#include "report/words/wording.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using testing::ContainsRegex;

TEST(TextReport, SummaryThenCallersThenWhatIsLeftOut) {
    Snapshot snapshot = shop_snapshot();
    snapshot.processes[0].pages.reset();
    EXPECT_EQ(text_report(snapshot, {.callers = 1}), R"(shop (pid 412), running
  Command    shop --port 80
  RSS        18.0 MiB, max 20.0 MiB
  Heap       7.00 MiB live in 4 blocks, peak 14.0 MiB, trend +2.00 KiB/s
  Allocated  14.0 MiB in 8 calls to glibc, 50% short-lived

Top callers by live bytes
  4.00 MiB  57%  remember
                 2 blocks; 8.00 MiB allocated in 4 calls
                 75% of it from this stack:
                   at remember  shop.cpp:20
                   by serve  shop.cpp:30
                   by main  shop.cpp:40
  3.00 MiB  43%  in 2 more callers
)");
}

TEST(TextReport, EstimatesAreMarkedAndExplained) {
    Snapshot snapshot = estimated_shop_snapshot();
    snapshot.processes[0].heap->lost_events = 1200;
    snapshot.processes[0].notes = {"The stack table was full."};
    snapshot.lost_events = {{"buffer_full", 1300}, {"never", 0}};
    const std::string report = text_report(snapshot, {});
    for (const char* part :
         {"~7.00 MiB +/-6.9% live in ~4 new blocks, peak unknown", "~4.00 MiB  +/-9.9%", "(sampled, windowed)",
          "only blocks allocated since 2026-03-01 12:00:00 UTC", "in place 25% of the time", "overhead 1.8%, budget 2%",
          "~4.00 MiB is of unknown fate", "Lost 1,200 events", "The stack table was full.",
          "Lost 1,300 events in all: buffer_full", "~5.00 MiB  100%  fill"}) {
        EXPECT_THAT(report, HasSubstr(part));
    }
    EXPECT_THAT(report, Not(HasSubstr("never")));
    EXPECT_THAT(text_report(snapshot, {.metric = Metric::Peak}), HasSubstr("peak: unknown, as"));
}

TEST(TextReport, GrowthComesFirstWhenAsked) {
    const std::string report = text_report(estimated_shop_snapshot(), {.growth_first = true});
    EXPECT_THAT(report,
                ContainsRegex("Growing callers\n  ~\\+2.00 KiB/s  100%  parse\n.*Is it the heap.*by live bytes"));
    EXPECT_THAT(report, HasSubstr("~+2.00 MiB  other anonymous memory"));
    EXPECT_THAT(report, HasSubstr("29%  parse  shop.cpp:10\n"));  // its stack is not repeated
    EXPECT_THAT(report, Not(HasSubstr("leak")));
}

TEST(TextReport, DoubtsWindowedGrowthThatRssDoesNotFollow) {
    const auto doubts = [](Snapshot snapshot, double heap_growth, std::optional<double> rss_growth) {
        snapshot.processes[0].heap->sites[2].growth_bytes_per_second = heap_growth;
        snapshot.processes[0].rss_growth_bytes_per_second = rss_growth;
        return text_report(snapshot, {}).find("RSS is not growing") != std::string::npos;
    };
    EXPECT_TRUE(doubts(estimated_shop_snapshot(), 2048, 0));
    EXPECT_TRUE(doubts(estimated_shop_snapshot(), 2048, -100));
    EXPECT_FALSE(doubts(estimated_shop_snapshot(), 2048, 2500));
    EXPECT_FALSE(doubts(estimated_shop_snapshot(), 2048, std::nullopt));
    EXPECT_FALSE(doubts(estimated_shop_snapshot(), 0, 0));
    EXPECT_FALSE(doubts(shop_snapshot(), 2048, 0));  // every free was seen
}

TEST(TextReport, AProgramThatFreedEverythingShowsItsPeak) {
    Snapshot snapshot;
    Process& process = add_process(snapshot, 7, "sort");
    process.state = ProcessState::Exited;
    process.exit_signal = 11;
    add_site(snapshot, {"read_lines", "main"}, kMiB).live_bytes = 0;
    sum_sites(*process.heap);
    const std::string report = text_report(snapshot, {});
    EXPECT_THAT(report, HasSubstr("killed by SIGSEGV"));
    EXPECT_THAT(report,
                ContainsRegex("peak\n  2.00 MiB  100%  read_lines\n.*No traced block is live.*by bytes allocated"));
}

TEST(TextReport, UnmeasuredIsNeverZero) {
    Snapshot snapshot;
    snapshot.processes = {{.pid = Pid{7}, .comm = "go", .oom_killed = true, .untraced_reason = "no allocator found"}};
    EXPECT_EQ(text_report(snapshot, {}),
              "go (pid 7), OOM-killed\n  RSS  unknown, max unknown\n  Heap not traced: no allocator found.\n");
}

TEST(TextReport, AShortStackSaysWhy) {
    Snapshot snapshot;
    add_process(snapshot, 7, "jit");
    add_site(snapshot, {"compile"}, kMiB).stack_end = "no_unwind_data";
    EXPECT_THAT(text_report(snapshot, {}), HasSubstr("(stack cut short: no_unwind_data)"));
}

TEST(TextReport, ManyProcessesShowTheLargest) {
    Snapshot snapshot;
    for (int pid = 1; pid <= 1000; pid++) {
        add_process(snapshot, pid, "cc");
        add_site(snapshot, {"parse"}, pid);
    }
    const std::string report = text_report(snapshot, {});
    EXPECT_LT(std::ranges::count(report, '\n'), 100);
    EXPECT_THAT(report, ContainsRegex("988 more running processes.*cc \\(pid 1000\\).*Details of 999"));
}

TEST(TextReport, NamesCannotSteerTheTerminal) {
    const std::string escape = "\x1b[2J\xff";
    Snapshot snapshot;
    for (const int pid : {1, 2}) {
        Process& process = add_process(snapshot, pid, escape);
        process.unit = process.container = process.heap->allocator = escape;
        process.cmdline = process.notes = {escape, escape};
        process.state = ProcessState::Exited;
        add_site(snapshot, {escape}, 1).stack_end = escape;
        snapshot.frames.back().file = escape;
        process.heap->blind_spots = {{.cause = escape, .explanation = escape, .next_step = escape}};
        process.untraced_descendants = {{.comm = escape, .rss_change_bytes = 9 * kMiB}};
    }
    snapshot.processes.push_back({.untraced_reason = escape});
    snapshot.lost_events = {{escape, 1}};
    EXPECT_EQ((text_report(snapshot, {}) + maxrss_report(snapshot)).find_first_of("\x1b\xff"), std::string::npos);
}

TEST(Wording, SmallFiguresDoNotRoundToNothing) {
    EXPECT_EQ(rate_text(0.3), "+0.3 B/s");
    EXPECT_EQ(percent_text(0.0001), "<0.1%");
    EXPECT_EQ(percent_text(0.996), "99.6%");
    EXPECT_EQ(percent_text(0.99999), ">99.9%");
    EXPECT_EQ(error_text(0, 2048), "+/-2.00 KiB");
}

TEST(MaxRssReport, ShowsWhatGetrusageClaimsOnlyWhereItDiffers) {
    Snapshot snapshot;
    add_process(snapshot, 1, "parent").getrusage_max_rss_bytes = 20 * kMiB + 4096;
    EXPECT_EQ(maxrss_report(snapshot), " MAX RSS  PID  STATE    COMMAND\n20.0 MiB    1  running  parent\n");
    add_process(snapshot, 2, "child").getrusage_max_rss_bytes = 200 * kMiB;
    add_process(snapshot, 3, "parent").forked = true;
    EXPECT_THAT(maxrss_report(snapshot), HasSubstr("20.0 MiB    200 MiB    2  running  child\n"));
    EXPECT_THAT(maxrss_report(snapshot), HasSubstr("20.0 MiB               3  running  [fork] parent\n"));
}

TEST(MaxRssReport, ALargeBuildShowsItsLargestPrograms) {
    Snapshot snapshot;
    for (int pid = 1; pid <= 10000; pid++) add_process(snapshot, pid, "cc").max_rss_bytes = pid * 1024;
    snapshot.processes[0].max_rss_bytes.reset();
    snapshot.dropped_processes = 5;
    const std::string report = maxrss_report(snapshot);
    EXPECT_EQ(std::ranges::count(report, '\n'), 33);
    EXPECT_THAT(
        report,
        ContainsRegex("COMMAND\n9.77 MiB  10000.*9,970 more programs, of at most 9.74 MiB, 1 not measured.*lacks 5"));
}

}  // namespace
}  // namespace heaptap::test
