#include <algorithm>

#include "report/text/text_report.h"
#include "report/views/growth.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using testing::ContainsRegex;

std::size_t occurrences(const std::string& text, std::string_view part) {
    std::size_t count = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) count++;
    return count;
}

TEST(SeveralProcesses, GrowingComeFirstThenRunningThenOomVictims) {
    Snapshot snapshot = server_snapshot(2);
    snapshot.processes[0].heap->sites[0].growth_bytes_per_second = 5;
    snapshot.processes[4].oom_killed = true;
    std::vector<int> pids;
    for (const Process* process : ranked_processes(snapshot, Metric::Live)) pids.push_back(raw(process->pid));
    EXPECT_THAT(pids, testing::ElementsAre(102, 100, 103, 101, 104, 105));
}

TEST(SeveralProcesses, TheFirstScreenLeadsToTheWorkerThatGrows) {
    const std::string report = text_report(server_snapshot(16), {.growth_first = true});
    EXPECT_THAT(report, ContainsRegex("^PID +RSS +CHANGE +RSS GROWTH +PSS [^\n]*\n"
                                      "102  40.0 MiB  \\+30.0 MiB  \\+1.00 MiB/s  10.0 MiB"));
    EXPECT_THAT(
        report,
        HasSubstr("4 running processes hold 40.0 MiB with shared pages counted once (PSS); RSS adds up to 194 MiB"));
    EXPECT_THAT(report, ContainsRegex("\n119 [^\n]* 16  exited  \\[fork\\] web\n"));
    EXPECT_EQ(occurrences(report, "(pid "), 1U);
    EXPECT_LT(occurrences(report, "\n"), 45U);
}

TEST(SeveralProcesses, RemarksAndEmptySectionsAreNotRepeated) {
    Snapshot snapshot = server_snapshot();
    for (Process& process : snapshot.processes) process.rss_growth_bytes_per_second = kMiB;
    const std::string report = text_report(snapshot, {.growth_first = true});
    EXPECT_EQ(occurrences(report, "(pid "), 4U);
    for (const char* once :
         {"stack table was full", "overhead", "cover only", "Cannot see the cause", "Is it the heap"}) {
        EXPECT_EQ(occurrences(report, once), 1U) << once;
    }
}

TEST(SeveralProcesses, ABuildFitsAHundredLinesUnlessMoreIsAskedFor) {
    Snapshot snapshot;
    for (int pid = 1; pid <= 200; pid++) {
        add_process(snapshot, pid, "tool" + std::to_string(pid % 6)).state = ProcessState::Exited;
        for (int caller = 1; caller <= 12; caller++) {
            add_site(snapshot, {"make" + std::to_string(caller), "a", "b", "c", "d", "e", "main"},
                     100UL * pid + caller);
        }
    }
    const std::string report = text_report(snapshot, {});
    EXPECT_LT(occurrences(report, "\n"), 110U) << report;
    EXPECT_THAT(report, ContainsRegex("tool2 \\(pid 200\\).*tool4 \\(pid 196\\).*Details of 195 more programs"));
    EXPECT_EQ(occurrences(text_report(snapshot, {.processes = 7}), "by bytes allocated"), 7U);
}

TEST(SeveralProcesses, AProgramFileOfAnotherNameIsExplained) {
    Snapshot snapshot;
    Process& redis = add_process(snapshot, 7, "redis-server");
    add_site(snapshot, {"createObject", "start"}, kMiB);
    snapshot.frames = {{.module = "/usr/bin/redis-check-rdb", .offset = 16},
                       {.module = "/lib/libc.so.6", .offset = 32}};
    EXPECT_THAT(text_report(snapshot, {}), HasSubstr("Frames in redis-check-rdb are redis-server's own code"));
    redis.comm = "redis-check-rdb";
    EXPECT_THAT(text_report(snapshot, {}), Not(HasSubstr("own code")));
}

}  // namespace
}  // namespace heaptap::test
