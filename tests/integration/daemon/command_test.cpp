// Starting, configuring and ending the daemon. Every command here has a selector, in case it does start.
#include <csignal>

#include "snapshot/snapshot_json.h"
#include "support/process_tree.h"
#include "support/tracing/queries.h"
#include "traced_service.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

Outcome run_daemon(const Arguments& options) {
    return run(joined({heaptap_path(), "daemon", "--comm", UniqueProgram().comm(), "-d", "1ms"}, options));
}

pid_t keeper_of(pid_t daemon) {
    for (const Pid child : list_children(Pid{daemon})) {
        if (read_text(proc_path(child, "comm")) == "heaptap-keeper\n") return raw(child);
    }
    throw std::runtime_error("the daemon has no keeper");
}

TEST(DaemonCommand, SigtermSavesTheSnapshotAndRemovesTheSocket) {
    const TemporaryFolder folder;
    TracedService traced({"--exact", "-o", folder / "last.json"});
    traced.have("leak 5 10");
    traced.daemon.process().signal(SIGTERM);
    EXPECT_EQ(traced.daemon.process().finish().status, 0);
    EXPECT_FALSE(std::filesystem::exists(traced.daemon.socket()));
    EXPECT_EQ(sum_over(load_snapshot(folder / "last.json"), "remember_session").live_bytes, 50);
    traced.have("leak 1 1");
}

TEST(DaemonCommand, TakesTheAddressesOfAKilledDaemonButNotOfALiveOne) {
    RunningDaemon first({"--comm", UniqueProgram().comm(), "--no-heap"});
    const Outcome same_port = run_daemon({"--listen", first.address(), "--socket", "off"});
    EXPECT_EQ(same_port.status, 1);
    EXPECT_THAT(same_port.err, HasSubstr("Address already in use"));
    const Outcome same_socket = run_daemon({"--listen", "off", "--socket", first.socket()});
    EXPECT_EQ(same_socket.status, 1);
    EXPECT_THAT(same_socket.err, HasSubstr("another daemon listens"));
    EXPECT_EQ(get(first.socket(), "/healthz"), get(first.address(), "/healthz"));

    first.process().signal(SIGKILL);
    first.process().finish();
    const Outcome successor = run_daemon({"--listen", first.address(), "--socket", first.socket(), "--no-heap"});
    EXPECT_EQ(successor.status, 0) << successor.err;
}

TEST(DaemonCommand, ServesAnIndexAndIsReadByReport) {
    TracedService traced;
    traced.have("leak 5 10");
    EXPECT_THAT(get(traced.daemon.address(), "/"), HasSubstr("GET /metrics"));
    for (const std::string& source :
         {"http://" + traced.daemon.address() + "/snapshot", traced.daemon.address(), traced.daemon.socket()}) {
        const Outcome outcome = run({heaptap_path(), "report", source, "--format", "folded"});
        EXPECT_THAT(outcome.out, HasSubstr(";remember_session 50\n")) << source << outcome.err;
    }
}

TEST(DaemonCommand, IsUnhealthyForAsLongAsItCannotReplaceItsKeeper) {
    using std::filesystem::perms;
    const TemporaryFolder folder;
    const std::string copy = folder / "heaptap";
    std::filesystem::copy_file(heaptap_path(), copy);
    const UniqueProgram program;
    Child service({program.path()});
    RunningDaemon daemon({"--exact", "--comm", program.comm()}, {"sh", "-c", R"(shift; exec "$0" "$@")", copy});
    daemon.await_probes(service, {});
    const auto health = [&] { return ask_raw(daemon.address(), request_for("GET", "/healthz")); };

    std::filesystem::permissions(copy, perms::owner_read);
    kill(keeper_of(daemon.process().pid()), SIGKILL);
    ASSERT_TRUE(eventually([&] { return health().status == 503; }));
    EXPECT_THAT(health().body, HasSubstr("cannot trace: cannot start the link keeper"));
    std::filesystem::permissions(copy, perms::owner_all);
    EXPECT_TRUE(eventually([&] { return health().status == 200; }));
}

TEST(DaemonConfig, NamesApartByCommasAreEachSelectedAndOneThatMatchesNothingIsMentioned) {
    const TemporaryFolder folder;
    const UniqueProgram running;
    const UniqueProgram absent;
    Child service({running.path()});
    service.ask("leak 0 0");
    write_text(folder / "conf", fmt::format("comm = {}, {}\nno-heap\n", absent.comm(), running.comm()));
    RunningDaemon daemon({"--config", folder / "conf"});
    EXPECT_EQ(daemon.scrape().one("heaptap_processes"), 1);
    EXPECT_THAT(daemon.process().err(),
                testing::StartsWith("heaptap: so far no process is called '" + absent.comm() + "';"));
    EXPECT_THAT(daemon.process().err(), testing::Not(HasSubstr(running.comm())));
}

TEST(DaemonConfig, SetsWhatTheFlagsDoNot) {
    const TemporaryFolder folder;
    const UniqueProgram unwanted;
    const Child bystander({unwanted.path()});
    write_text(folder / "conf", "listen = 127.0.0.1:1\nexact = yes\nmax_process_series = 0\nbudget = off\npid = " +
                                    bystander.pid_text());
    const TracedService traced({"--config", folder / "conf", "--sample-bytes", "1k"});
    const Scrape scrape = traced.daemon.scrape();
    EXPECT_NE(traced.daemon.address(), "127.0.0.1:1");
    EXPECT_EQ(scrape.one("heaptap_processes"), 1) << "the selectors of the flags replace those of the file";
    EXPECT_GT(scrape.one("heaptap_process_resident_bytes", {{"pid", "[other]"}}), 0);
    const Heap heap = heap_of(traced.daemon.snapshot().processes.at(0));
    EXPECT_EQ(heap.sample_bytes, 1024);
    EXPECT_EQ(heap.budget_ratio, std::nullopt);
}

TEST(DaemonConfig, AMistakeIsNamedByLineAndKey) {
    const TemporaryFolder folder;
    const std::map<std::string, std::string> mistakes{
        {"colour = red", "'colour': no such key; the keys are listen, socket, "},
        {"config = other", "'config': no such key"},
        {"budget = lots", "'budget': --budget is 'lots'"},
        {"budget", "'budget': a value is missing"},
        {"budget = [1, 2]", "'budget': give one value"},
        {"listen = 9742", "'listen': '9742' is no address"},
        {"pid = 12x", "'pid': '12x' is not valid"},
        {"auto = maybe", "'auto': give true or false"},
        {"max-function-series = -1", "'max-function-series': '-1' is not valid"},
        {"skip-frames = (", "'skip-frames': "},
        {"duration = soon", "'duration': "},
        {"exact = true", "'exact': --exact counts every call"},
        {"sample-bytes = 2k", "'sample-bytes': an earlier line sets it too"},
    };
    for (const auto& [line, complaint] : mistakes) {
        write_text(folder / "conf", "# sizes\nsample-bytes = 1k\n" + line + "\npages = false\n");
        const Outcome outcome = run_daemon({"--config", folder / "conf", "--listen", "off", "--socket", "off"});
        EXPECT_EQ(outcome.status, 2) << line;
        EXPECT_THAT(outcome.err, HasSubstr(folder / "conf:3: " + complaint));
    }
}

}  // namespace
}  // namespace heaptap::test
