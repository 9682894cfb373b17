// top against running programs, by itself and through a daemon.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "integration/top/tmux/tmux.h"
#include "snapshot/snapshot_json.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// `leaky_service.c:58`
std::string leaking_line() {
    const std::string source = read_text(source_path("tests/programs/workloads/leaky_service.c"));
    const std::string before = source.substr(0, source.find("OBTAIN(size);"));
    return fmt::format("leaky_service.c:{}", std::ranges::count(before, '\n') + 1);
}

struct Live : testing::Test {
    Live() { service.read_line(); }

    Child idle{{"cat"}};
    Child service{{program_path("leaky_service"), "300"}};
    std::string pids = idle.pid_text() + "," + service.pid_text();
};

TEST(Explaining, AKeyExplainsTheSelectedProcessLiveAndThroughADaemon) {
    Child shop({program_path("explain_shop")});
    shop.read_line();
    Child other({program_path("explain_shop")});
    other.read_line();
    const RunningDaemon daemon({"-p", other.pid_text()});
    Tmux live;
    Tmux connected;
    live.start_top("-p " + shop.pid_text());
    connected.start_top("--connect " + daemon.socket());
    for (Tmux* tmux : {&live, &connected}) {
        tmux->wait_for("x Explain");
        tmux->press({"x"});
    }
    for (Tmux* tmux : {&live, &connected}) {
        EXPECT_THAT(tmux->wait_for("over [1-9][0-9](\\.[0-9])? s(.|\n)*1\\. +[a-z_]+ holds"),
                    testing::ContainsRegex("is growing.*1\\. +responses_by_request holds.* At: +cache_response[^\n]*"
                                           "shop.cpp:30"));
    }
}

TEST_F(Live, SortsFiltersDrillsDownToTheLeakResizesAndQuits) {
    Tmux tmux;
    tmux.start_top("-p " + pids);
    tmux.wait_for("RSS▼.*\n.* leaky_service.*\n.* cat$");
    tmux.press({"r"});
    tmux.wait_for("RSS▲.*\n.* cat\n.* leaky_service");
    tmux.press({"<"});
    tmux.wait_for("PID▲");

    tmux.press({"/", "leaky", "Enter"});
    tmux.wait_for("COMMAND\n.* leaky_service.*\n\n(.*\n)*Filter: leaky  Esc");
    tmux.press({"Enter"});
    tmux.wait_for("GROWTH▼.*\n(.*\n)? *~\\+.* remember_visitor  " + leaking_line());  // the cache may still be filling
    tmux.press({"/", "visitor", "Enter", "Enter"});
    const std::string stack = tmux.wait_for("STACK\n(.*\n)*  at remember_visitor  " + leaking_line() + "\n  by main");
    EXPECT_THAT(stack, ContainsRegex("~ sampled.* coverage [<0-9.]+%  overhead [<0-9.]+% of 2%"));
    EXPECT_THAT(stack, Not(HasSubstr("CALLS")));

    tmux.resize(200, 40);
    tmux.wait_for("CALLS +STACK(.*\n){30,}.*Quit");
    tmux.press({"q"});
    EXPECT_EQ(tmux.exit_status(), 0);
    EXPECT_TRUE(tmux.is_restored());
    EXPECT_TRUE(service.running());
}

TEST_F(Live, StopsAndStartsATracePausesAndSaves) {
    Tmux tmux;
    tmux.start_top("-p " + service.pid_text());
    tmux.wait_for("handle_request");
    tmux.press({"t"});
    tmux.wait_for("stopped +leaky_service");
    tmux.press({"t"});
    tmux.wait_for("(sampled|windowed) +leaky_service");

    tmux.press({"p", "s"});
    const std::string text = tmux.wait_for("PAUSED(.*\n)*Saved heaptap-[0-9TZ]+\\.json");
    const std::size_t name = text.find("heaptap-");
    const Snapshot saved = load_snapshot(tmux.folder() / text.substr(name, text.find('\n', name) - name));
    ASSERT_EQ(saved.processes.size(), 1);
    EXPECT_TRUE(saved.processes[0].heap);

    tmux.press({"p"});
    service.signal(SIGKILL);
    tmux.wait_for("Ended +leaky_service .* killed by SIGKILL  max RSS [0-9.]+ MiB");
}

TEST_F(Live, ControlsADaemonThroughItsSocketAndOutlivesIt) {
    RunningDaemon daemon({"-p", service.pid_text()});
    Tmux tmux;
    tmux.start_top("--connect " + daemon.socket());
    tmux.press({"Enter"});
    tmux.wait_for("remember_visitor  " + leaking_line());
    tmux.press({"t"});
    tmux.wait_for("Stopped tracing pid " + service.pid_text());
    EXPECT_FALSE(daemon.snapshot().processes.at(0).tracing);

    daemon.process().signal(SIGTERM);
    EXPECT_THAT(tmux.wait_for("STALE(.*\n)*cannot connect to"), HasSubstr("remember_visitor"));
    tmux.press({"q"});
    EXPECT_EQ(tmux.exit_status(), 0);
}

TEST_F(Live, OnlyReadsADaemonOverTcp) {
    RunningDaemon daemon({"-p", pids});
    const Outcome batch = run({heaptap_path(), "top", "--connect", daemon.address(), "-n", "1"});
    EXPECT_THAT(batch.out, AllOf(HasSubstr(daemon.address()), HasSubstr(" leaky_service\n")));
    Tmux tmux;
    tmux.start_top("--connect " + daemon.address());
    tmux.press({"t"});
    tmux.wait_for("is read-only");
}

TEST_F(Live, BatchPrintsCountFramesWithCallersInTheFirst) {
    const TemporaryFolder folder;
    const Outcome outcome = run({heaptap_path(), "top", "-p", pids, "--batch", "-n", "2", "-o", folder / "last.json"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const std::size_t second = outcome.out.find("heaptap top", 1);
    ASSERT_NE(second, std::string::npos);
    EXPECT_EQ(second, outcome.out.rfind("heaptap top"));
    EXPECT_THAT(
        outcome.out.substr(0, second),
        AllOf(ContainsRegex("Heap +~[0-9.]+ [KM]?i?B [^\n]*allocating ~[0-9.]+ [KM]iB/s"), HasSubstr(" cat\n")));
    EXPECT_EQ(load_snapshot(folder / "last.json").processes.size(), 2);
}

TEST_F(Live, BatchEndsQuietlyWithItsReader) {
    const Outcome outcome =
        run({"bash", "-o", "pipefail", "-c", R"("$0" top -p "$1" | head -n 1)", heaptap_path(), pids});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, testing::StartsWith("heaptap top  live"));
    EXPECT_EQ(outcome.err, "");
}

TEST_F(Live, BatchEndsWithItsProcesses) {
    Child top({heaptap_path(), "top", "-p", idle.pid_text()});
    top.read_line();
    idle.finish();
    const Outcome outcome = top.finish();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ContainsRegex("exited +cat"));
}

}  // namespace
}  // namespace heaptap::test
