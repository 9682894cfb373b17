#include <fmt/core.h>

#include "base/error.h"
#include "base/gzip.h"
#include "snapshot/snapshot_json.h"
#include "support/tracing/queries.h"
#include "traced_service.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;
using testing::Not;

bool is_traced(const TracedService& traced) { return traced.daemon.snapshot().processes.at(0).tracing; }

TEST(ControlSocket, StopsAndStartsATraceAndNoCounterFalls) {
    TracedService traced;
    const DaemonClient control = traced.daemon.control();
    traced.have("leak 3 100");
    control.stop_trace(traced.pid());
    EXPECT_FALSE(is_traced(traced));
    traced.have("leak 1 5000");

    control.start_trace(traced.pid());
    traced.daemon.await_probes(traced.service, {});
    traced.have("leak 4 100");
    const Scrape scrape = traced.daemon.scrape();
    EXPECT_EQ(scrape.one("heaptap_callsite_allocated_bytes_total", leak_site()), 700);
    EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", leak_site()), 400);

    EXPECT_THAT([&] { control.start_trace(Pid{getpid()}); }, testing::ThrowsMessage<Error>(HasSubstr("selectors")));
    for (const char* path : {"/traces/", "/traces/0", "/traces/1x", "/traces/99999999999"}) {
        EXPECT_EQ(ask_raw(traced.daemon.socket(), request_for("POST", path)).status, 400) << path;
    }
}

TEST(ControlSocket, NeitherAnotherUserNorTcpCanStopATrace) {
    using std::filesystem::perms;
    const TracedService traced;
    const std::filesystem::path socket = traced.daemon.socket();
    const std::string path = "/traces/" + traced.service.pid_text();
    const auto as_nobody = [&](const std::string& method, const std::string& route) {
        return run({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "curl", "-sS", "--unix-socket",
                    socket, "-X", method, "http://localhost" + route});
    };
    permissions(socket.parent_path(), perms{0755});
    constexpr int kCouldNotConnect = 7;
    EXPECT_EQ(as_nobody("DELETE", path).status, kCouldNotConnect);

    permissions(socket, perms{0666});
    EXPECT_EQ(as_nobody("DELETE", path).out, "only root may use this socket\n");
    EXPECT_EQ(as_nobody("GET", "/snapshot").out, "only root may use this socket\n");

    EXPECT_EQ(ask_raw(traced.daemon.address(), request_for("DELETE", path)).status, 404);
    EXPECT_TRUE(is_traced(traced));
}

TEST(Tcp, GivesAwayNoCommandLineAndNoAddress) {
    TracedService traced({"--exact", "--pages"});
    traced.have("leak 8 1000000");
    std::vector<std::string> secrets{"hunter2"};
    std::istringstream addresses(traced.service.ask("where"));
    // Their leading digits, which nearby addresses share.
    for (std::uint64_t address = 0; addresses >> address;) {
        secrets.insert(secrets.end(), {fmt::format("{:x}", address >> 16U), std::to_string(address / 100'000)});
    }
    ASSERT_EQ(secrets.size(), 5);
    traced.have("spawn 1 1");  // a fork has the command line too

    for (const char* route : {"/metrics", "/healthz", "/debug/pprof/heap", "/debug/pprof/allocs", "/snapshot"}) {
        std::string body = get(traced.daemon.address(), route);
        if (is_gzip(body)) body = gunzip(body, kMaxSnapshotBytes);
        for (const std::string& secret : secrets) EXPECT_THAT(body, Not(HasSubstr(secret))) << route;
    }
    for (const Frame& frame : DaemonClient(traced.daemon.address()).snapshot().frames) {
        EXPECT_LT(frame.offset.value_or(0), 1U << 30U) << frame.module.value_or("");
    }
    EXPECT_THAT(get(traced.daemon.socket(), "/snapshot"), HasSubstr("hunter2"));
}

TEST(Tcp, StalledClientsHoldUpNeitherEventsNorScrapesNorTheEnd) {
    TracedService traced;
    std::vector<HttpClient> stalled;
    for (int count = 0; count < 600; count++) {
        stalled.emplace_back(traced.daemon.address())
            .send(count % 2 == 0 ? "GET /me" : request_for("GET", "/snapshot"));
    }
    traced.have("leak 20000 10");
    const Scrape scrape = traced.daemon.scrape();
    EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", leak_site()), 200'000);
    EXPECT_EQ(scrape.sum("heaptap_lost_events_total"), 0);
    EXPECT_EQ(get(traced.daemon.socket(), "/healthz"), "ok\n");
    traced.daemon.process().signal(SIGTERM);
    EXPECT_EQ(traced.daemon.process().finish().status, 0);
}

}  // namespace
}  // namespace heaptap::test
