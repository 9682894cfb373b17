// The programs that really read the daemon's output.
#include <fmt/core.h>

#include <list>

#include "traced_service.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

TEST(Prometheus, AQueryNamesTheLeakingFunction) {
    TracedService traced(Arguments{});
    traced.have("leak 1 1");
    traced.service.send("drip 3000 100000\n");

    const TemporaryFolder folder;
    write_text(
        folder / "prometheus.yml",
        fmt::format(
            "scrape_configs: [{{job_name: heaptap, scrape_interval: 1s, static_configs: [{{targets: ['{}']}}]}}]",
            traced.daemon.address()));
    Child prometheus({"prometheus", "--config.file", folder / "prometheus.yml", "--storage.tsdb.path", folder / "data",
                      "--web.listen-address", "127.0.0.1:0"});
    prometheus.wait_for_err("Server is ready");
    const std::string url = "http://" + word_after(prometheus.err(), "\"Listening on\" address=");

    const auto await_answer = [&](const std::string& query) {
        std::string answer;
        eventually([&] {
            return (answer = run({"promtool", "query", "instant", url, query}).out).find("=>") != std::string::npos;
        });
        return answer;
    };
    for (const char* query : {"topk(1, deriv(heaptap_callsite_live_bytes[1m]) > 0)",
                              "topk(1, heaptap_callsite_growth_bytes_per_second > 0)"}) {
        EXPECT_THAT(await_answer(query), HasSubstr("function=\"remember_session\"")) << query;
    }
    EXPECT_THAT(await_answer("sum(heaptap_callsite_live_bytes) - sum(heaptap_heap_live_bytes)"), HasSubstr("=> 0 @"));
}

TEST(Prometheus, PromtoolAcceptsAnyProcessName) {
    const std::map<std::string, std::string> labels{{"a\"b\\", "a\"b\\"},
                                                    {"two\nlines", "two\\x0alines"},
                                                    {"\xff\xc3", "\\xff\\xc3"},
                                                    {"", ""},
                                                    {"é{}=,", "é{}=,"}};
    std::list<Child> services;
    Arguments options{"--exact"};
    for (const auto& [name, label] : labels) {
        services.emplace_back(Arguments{program_path("daemon_service"), "--name", name}).ask("leak 0 0");
        options.insert(options.end(), {"-p", services.back().pid_text()});
    }
    const RunningDaemon daemon(options);
    auto service = services.begin();
    for (const auto& [name, label] : labels) daemon.await_probes(*service++, {{"comm", label}});
    services.pop_back();
    daemon.await_series("heaptap_exited_max_resident_bytes", {});

    Child promtool({"promtool", "check", "metrics"});
    promtool.send(get(daemon.address(), "/metrics"));
    const Outcome outcome = promtool.finish();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out + outcome.err, "");
}

std::string go_pprof(const RunningDaemon& daemon, const Arguments& options, const std::string& route) {
    const TemporaryFolder saved;
    const Outcome outcome = run(joined(joined({"env", "PPROF_TMPDIR=" + saved.path(), "go", "tool", "pprof"}, options),
                                       {"http://" + daemon.address() + "/debug/pprof/" + route}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
}

TEST(GoPprof, ShowsTheTotalsOfTheMetrics) {
    TracedService traced;
    {
        Child ended({traced.program.path()});
        traced.daemon.await_probes(ended, {});
        ended.ask("leak 1 777");
    }
    traced.have("leak 100 1234");
    const Scrape scrape = traced.daemon.await_series("heaptap_exited_max_resident_bytes", {});
    const auto total = [&](const Arguments& options, const std::string& route) {
        return std::stod(word_after(go_pprof(traced.daemon, joined({"-top", "-unit=B"}, options), route), "% of "));
    };
    EXPECT_EQ(total({}, "heap"), 123'400);
    EXPECT_EQ(total({}, "heap"), scrape.one("heaptap_heap_live_bytes"));
    EXPECT_EQ(total({}, "allocs"), scrape.one("heaptap_heap_allocated_bytes_total"));
    EXPECT_EQ(total({"-sample_index=alloc_objects"}, "heap"), scrape.one("heaptap_heap_allocations_total"));
    EXPECT_THAT(go_pprof(traced.daemon, {"-top"}, "heap"), testing::ContainsRegex("100% +remember_session"));
}

TEST(GoPprof, ATraceThatStartsAgainIsANewSeries) {
    TracedService traced;
    const auto trace_label = [&] { return word_after(go_pprof(traced.daemon, {"-raw"}, "allocs"), "trace:[", "]"); };
    const std::string first = trace_label();
    EXPECT_EQ(trace_label(), first);
    traced.daemon.control().stop_trace(traced.pid());
    traced.daemon.control().start_trace(traced.pid());
    traced.daemon.await_probes(traced.service, {});
    EXPECT_NE(trace_label(), first);
}

}  // namespace
}  // namespace heaptap::test
