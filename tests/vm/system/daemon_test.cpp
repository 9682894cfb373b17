#include <gmock/gmock.h>

#include <csignal>
#include <list>

#include "cgroup.h"
#include "support/daemon/running_daemon.h"
#include "support/tracing/queries.h"

namespace heaptap::test {
namespace {

constexpr const char* kSiteLive = "heaptap_callsite_live_bytes";

LabelSet named(const UniqueProgram& program) { return {{"comm", program.comm()}}; }

TEST(WholeSystem, AllTracesProgramsStartedBeforeAndAfterUnderTwoAllocators) {
    const UniqueProgram before;
    const UniqueProgram after("daemon_other_service");
    Child early({before.path()});
    early.ask("leak 0 0");
    const RunningDaemon daemon({"--all"});
    Child late({"env", "LD_PRELOAD=libjemalloc.so.2", after.path()});

    // The budget may pause the probes at any moment, so the services leak until that is seen.
    const auto leak_is_named = [&](Child& service, const UniqueProgram& program, const char* function) {
        return eventually([&] {
            service.ask("drip 3 300000");
            return daemon.scrape().sum(kSiteLive, {{"comm", program.comm()}, {"function", function}}) > 0;
        });
    };
    ASSERT_TRUE(leak_is_named(early, before, "remember_session"));
    ASSERT_TRUE(leak_is_named(late, after, "remember_order"));
    const Snapshot snapshot = daemon.snapshot();
    EXPECT_EQ(heap_of(process_named(snapshot, before.comm())).allocator, "glibc");
    EXPECT_EQ(heap_of(process_named(snapshot, after.comm())).allocator, "jemalloc");
}

TEST(WholeSystem, WithNoSelectorAllAreWatchedAndOneIsTracedOnRequest) {
    const UniqueProgram program;
    Child service({program.path()});
    const RunningDaemon daemon({"--exact"});
    service.ask("leak 10 1000000");
    const Scrape scrape = daemon.scrape();
    EXPECT_GT(scrape.one("heaptap_process_resident_bytes", {{"pid", "1"}}), 0);
    EXPECT_GT(scrape.one("heaptap_process_resident_bytes", named(program)), 9'000'000);
    EXPECT_TRUE(scrape.find("heaptap_heap_traced_processes").empty());

    daemon.control().start_trace(Pid{service.pid()});
    daemon.await_probes(service, named(program));
    EXPECT_EQ(daemon.scrape().one("heaptap_heap_traced_processes"), 1);
}

TEST(WholeSystem, AutoTracesWhatKeepsGrowingAndNothingElse) {
    const UniqueProgram growing;
    const UniqueProgram steady;
    Child leaker({growing.path()});
    Child idler({steady.path()});
    idler.ask("leak 10 1000000");
    const RunningDaemon daemon({"--auto"});
    leaker.send("drip 3000 200000\n");
    const Scrape scrape = daemon.await_series(kSiteLive, {{"comm", growing.comm()}, {"function", "remember_session"}});
    EXPECT_GT(scrape.one("heaptap_process_resident_growth_bytes_per_second", named(growing)), 0);
    EXPECT_TRUE(scrape.find("heaptap_heap_traced_processes", named(steady)).empty());
}

TEST(WholeSystem, ACgroupSelectsItsSubtreeAndNamesTheUnit) {
    const Cgroup unit("shop.service");
    const Cgroup workers("shop.service/workers");
    const UniqueProgram program;
    const Child outside({program.path()});
    Child early(unit.around({program.path()}));
    early.ask("leak 0 0");
    const RunningDaemon daemon({"--cgroup", "/shop.service", "--exact"});
    Child late(workers.around({program.path()}));

    const LabelSet labels{{"comm", program.comm()}, {"unit", "shop.service"}};
    for (Child* service : {&early, &late}) {
        daemon.await_probes(*service, labels);
        service->ask("leak 5 100");
    }
    const Scrape scrape = daemon.scrape();
    EXPECT_EQ(scrape.one(kSiteLive, {{"unit", "shop.service"}, {"function", "remember_session"}}), 1000);
    EXPECT_EQ(scrape.one("heaptap_processes"), 2);
}

TEST(WholeSystem, TheSelectorsOfAConfigFileNarrowIt) {
    const TemporaryFolder folder;
    const std::array<UniqueProgram, 3> programs;
    std::list<Child> services;
    for (const UniqueProgram& program : programs) services.emplace_back(Arguments{program.path()});
    write_text(folder / "conf", "no-heap\ncomm = [" + programs[0].comm() + ", " + programs[1].comm() +
                                    "]\ncomm = " + programs[2].comm());
    EXPECT_EQ(RunningDaemon({"--config", folder / "conf"}).scrape().one("heaptap_processes"), 3);
}

TEST(WholeSystem, AnOomKillIsRecordedWithTheVictimsPeakAndSites) {
    constexpr double kLimit = 64 << 20;
    const Cgroup cgroup("small.service");
    cgroup.set("memory.max", "64M");
    const UniqueProgram program;
    const RunningDaemon daemon({"--exact"});
    Child victim(cgroup.around({program.path()}));
    victim.ask("leak 0 0");
    daemon.control().start_trace(Pid{victim.pid()});
    daemon.await_probes(victim, {});
    victim.send("leak 1000 1000000\n");
    ASSERT_EQ(victim.finish().status, 128 + SIGKILL);

    Child killed({program.path()});
    killed.ask("spawn 150 1");  // more images than the record of exits holds
    killed.signal(SIGKILL);
    ASSERT_TRUE(eventually([&] { return daemon.scrape().one("heaptap_exits_total") >= 152; }));
    ASSERT_TRUE(eventually([&] { return daemon.snapshot().dropped_processes > 0; }));

    const Scrape scrape = daemon.scrape();
    EXPECT_EQ(scrape.one("heaptap_oom_kills_total"), 1);
    EXPECT_NEAR(scrape.one("heaptap_oom_killed_max_resident_bytes", {{"unit", "small.service"}}), kLimit, kLimit / 16);
    const Snapshot snapshot = daemon.snapshot();
    const auto record = std::ranges::find_if(snapshot.processes, &Process::oom_killed);
    ASSERT_NE(record, snapshot.processes.end());
    EXPECT_EQ(record->pid, Pid{victim.pid()});
    const Site& largest = *std::ranges::max_element(heap_of(*record).sites, {}, &Site::live_bytes);
    EXPECT_TRUE(holds(snapshot, largest.stack, "remember_session"));
    EXPECT_NEAR(static_cast<double>(largest.live_bytes), kLimit, kLimit / 16);
}

TEST(WholeSystem, AutoExplainsWhatGrowsAndAnOomVictimKeepsItsFindings) {
    const Cgroup cgroup("shop.service");
    cgroup.set("memory.max", "400M");
    Child victim(cgroup.around({program_path("explain_shop")}));
    victim.read_line();
    const RunningDaemon daemon({"--auto", "--cgroup", cgroup.path()});
    const DaemonClient findings("http://" + daemon.address() + "/explain");
    const LabelSet cache{{"unit", "shop.service"}, {"holder", "responses_by_request"}};
    const auto growth = [&] { return daemon.scrape().sum("heaptap_finding_growth_bytes_per_second", cache); };
    // Holders take two full looks, which the budget spaces by their cost, and an emulator makes that vary widely.
    const auto has_holder = [](const Finding& finding) { return finding.held_by.has_value(); };
    const auto has_watched = [&] {
        const std::vector<Process> explained = findings.snapshot().processes;
        return !explained.empty() && explained[0].watched_seconds >= 45 &&
               std::ranges::any_of(explained[0].findings, has_holder);
    };
    ASSERT_TRUE(eventually(has_watched, std::chrono::minutes(8)));
    EXPECT_GT(growth(), 0);
    EXPECT_EQ(findings.snapshot().processes.at(0).memory_limit.value().limit_bytes, 400 << 20);

    cgroup.set("memory.max", "4M");
    ASSERT_EQ(victim.finish().status, 128 + SIGKILL);
    ASSERT_TRUE(eventually([&] { return daemon.scrape().one("heaptap_oom_kills_total") == 1; }));
    EXPECT_GT(growth(), 0);
    for (const Snapshot& snapshot : {findings.snapshot(), daemon.snapshot()}) {
        const Process& record = snapshot.processes.at(0);
        EXPECT_TRUE(record.oom_killed);
        EXPECT_EQ(record.findings.at(0).type, "shop::Response");
    }
}

}  // namespace
}  // namespace heaptap::test
