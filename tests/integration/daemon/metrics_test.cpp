#include "support/tracing/queries.h"
#include "traced_service.h"

namespace heaptap::test {
namespace {

constexpr const char* kSiteLive = "heaptap_callsite_live_bytes";
constexpr const char* kSiteBytes = "heaptap_callsite_allocated_bytes_total";

TEST(DaemonMetrics, AreExactAndAgreeWithTheSnapshot) {
    TracedService traced;
    traced.have("leak 100 1000");
    const Scrape scrape = traced.daemon.scrape();
    EXPECT_EQ(scrape.one(kSiteLive, leak_site()), 100'000);
    EXPECT_EQ(scrape.one("heaptap_callsite_allocations_total", leak_site()), 100);
    for (const std::string figure : {"live_bytes", "allocated_bytes_total", "allocations_total"}) {
        EXPECT_EQ(scrape.sum("heaptap_callsite_" + figure), scrape.one("heaptap_heap_" + figure)) << figure;
    }

    const Snapshot snapshot = traced.daemon.snapshot();
    ASSERT_EQ(snapshot.processes.size(), 1) << "nothing is recorded about processes that are not selected";
    const Process& process = snapshot.processes[0];
    EXPECT_EQ(scrape.one("heaptap_heap_allocated_bytes_total"), heap_of(process).allocated_bytes);
    const LabelSet labels{{"comm", traced.program.comm()}, {"pid", traced.service.pid_text()}};
    EXPECT_EQ(scrape.one("heaptap_process_resident_bytes", labels), process.rss_bytes);
    EXPECT_EQ(scrape.sum("heaptap_process_resident_part_bytes", labels), process.rss_bytes);
    EXPECT_EQ(scrape.one("heaptap_process_max_resident_bytes", labels), process.max_rss_bytes);
    EXPECT_EQ(scrape.one("heaptap_coverage_ratio"), 1);
    EXPECT_EQ(scrape.one("heaptap_heap_caveat", {{"caveat", "sampled"}}), 0);
    EXPECT_EQ(scrape.one("heaptap_lost_events_total", {{"reason", "buffer_full"}}), 0);
}

TEST(DaemonMetrics, NameTheLineAndSkipTheWrappersThatTheConfigNames) {
    const TemporaryFolder folder;
    write_text(folder / "conf", "skip-frames = ^remember_\nskip_frames = '[xy]{1,2}alloc'\n");
    TracedService traced({"--exact", "--config", folder / "conf"});
    traced.have("leak 3 100");
    const Scrape scrape = traced.daemon.await_series("heaptap_callsite_info", {{"function", "main"}});
    EXPECT_EQ(scrape.one(kSiteLive, {{"function", "main"}}), 300);
    const LabelSet place = scrape.find("heaptap_callsite_info").begin()->first;
    EXPECT_THAT(run({"sed", "-n", place.at("line") + "p", place.at("file")}).out, testing::HasSubstr("LEAK(size);"));
}

TEST(DaemonMetrics, ShowASpikeBetweenScrapes) {
    TracedService traced;
    traced.have("churn 1 50000000");
    const Scrape scrape = traced.daemon.scrape();
    EXPECT_EQ(scrape.one("heaptap_heap_live_bytes"), 0);
    EXPECT_EQ(scrape.one("heaptap_heap_peak_bytes"), 50'000'000);
}

TEST(DaemonMetrics, CountersOutliveTheProcessAndGoOnWithTheNext) {
    TracedService traced;
    traced.have("leak 20 1000000");
    traced.service.finish();
    Scrape scrape = traced.daemon.await_series("heaptap_exited_max_resident_bytes", {});
    EXPECT_GE(scrape.one("heaptap_exited_max_resident_bytes"), 20'000'000);
    EXPECT_EQ(scrape.one(kSiteBytes, leak_site()), 20'000'000);
    EXPECT_TRUE(scrape.find("heaptap_process_resident_bytes").empty());
    EXPECT_TRUE(scrape.find(kSiteLive).empty());

    Child next({traced.program.path()});
    traced.daemon.await_probes(next, {});
    next.ask("leak 1 7");
    scrape = traced.daemon.scrape();
    EXPECT_EQ(scrape.one(kSiteBytes, leak_site()), 20'000'007);
    EXPECT_EQ(scrape.one(kSiteLive, leak_site()), 7);
}

TEST(DaemonMetrics, EveryExitIsCountedAndTheRecordOfThemIsBounded) {
    const UniqueProgram program;
    Child service({program.path()});
    const RunningDaemon daemon({"--comm", program.comm(), "--no-heap"});
    service.ask("spawn 200 1");
    EXPECT_TRUE(eventually([&] { return daemon.scrape().one("heaptap_exits_total") == 200; }));
    // Each run is two images, a fork and then the program.
    EXPECT_TRUE(eventually([&] { return daemon.snapshot().dropped_processes == 400 - 256; }));
}

}  // namespace
}  // namespace heaptap::test
