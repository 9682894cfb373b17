// heaptap in the nearly full cgroup of its target. The kernel's count of OOM kills is the witness: with
// memory.oom.group, a kill of any process there would end the target too.
#include <gmock/gmock.h>

#include <csignal>

#include "family.h"
#include "memory_cgroup.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class SharedCgroup : public testing::Test {
  protected:
    SharedCgroup() { target.ask("fill 400000 200"); }

    [[nodiscard]] Arguments heaptap_inside(const Arguments& words) const {
        return cgroup.inside(joined(joined({heaptap_path()}, words), {"--pid", target.pid_text()}));
    }
    void expect_no_kill() {
        EXPECT_EQ(cgroup.oom_kills(), 0U);
        EXPECT_EQ(target.ask("ping"), "0");
    }

    MemoryCgroup cgroup;
    Child target{cgroup.inside({program_path("puppet")})};
};

TEST_F(SharedCgroup, WithoutRoomEveryCommandRefusesAndNamesTheWayOut) {
    for (const Arguments& words : std::vector<Arguments>{{"explain"},
                                                         {"census"},
                                                         {"attach"},
                                                         {"top", "--batch"},
                                                         {"daemon", "--listen", "127.0.0.1:0", "--socket", "off"}}) {
        cgroup.leave_room(6 * kMiB);
        const Outcome outcome = run(heaptap_inside(words));
        EXPECT_EQ(outcome.status, 1) << words[0];
        EXPECT_THAT(outcome.err, HasSubstr("run heaptap outside it")) << words[0];
        expect_no_kill();
    }
}

TEST_F(SharedCgroup, TracingIsRefusedWhereOnlyLooksFit) {
    cgroup.leave_room(24 * kMiB);
    const Outcome outcome = run(heaptap_inside({"attach", "-d", "1s"}));
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("tracing needs at least"));
    expect_no_kill();
}

TEST_F(SharedCgroup, ExplainGoesWithoutStacksAndSaysSo) {
    cgroup.leave_room(24 * kMiB);
    const Outcome outcome = run(heaptap_inside({"explain", "-d", "2s", "--format", "json"}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Process process = parse_snapshot(outcome.out).processes.at(0);
    EXPECT_THAT(process.untraced_reason.value(), HasSubstr("run heaptap outside it"));
    EXPECT_GE(process.census.value().used_blocks, 400'000U);
    expect_no_kill();
}

TEST_F(SharedCgroup, ACensusLooksLessDeeplyWhateverItsOwnLimit) {
    cgroup.leave_room(20 * kMiB);
    const Outcome outcome = run(heaptap_inside({"census", "--memory-limit", "4G", "--format", "json"}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const Census census = parse_snapshot(outcome.out).processes.at(0).census.value();
    EXPECT_GE(census.used_blocks, 400'000U);
    EXPECT_THAT(census.caveats, Contains(HasSubstr("run heaptap outside it")));
    expect_no_kill();
}

class GrowingNeighbour : public SharedCgroup {
  protected:
    static constexpr int kRoomMib = 100;

    /// Takes all but a few MiB of the room that there was without heaptap, at some 15 MiB a second.
    static void grow(Child& process) {
        for (int mib = 0; mib < kRoomMib - 6; mib++) {
            process.ask("fill 16 65520");
            std::this_thread::sleep_for(std::chrono::milliseconds(60));
        }
    }
};

TEST_F(GrowingNeighbour, ATracerGivesWayAndStillReports) {
    cgroup.leave_room(kRoomMib * kMiB);
    Child tracer(heaptap_inside({"attach"}));
    tracer.wait_for_err("Ctrl-C");
    grow(target);
    expect_no_kill();
    ASSERT_FALSE(tracer.running());
    const Outcome outcome = tracer.finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("The watch was cut short"));
}

TEST_F(GrowingNeighbour, RunGivesWayAndItsCommandGoesOn) {
    cgroup.leave_room(kRoomMib * kMiB);
    Child command(cgroup.inside({heaptap_path(), "run", "--", program_path("puppet")}));
    grow(command);
    EXPECT_THAT(command.err(), HasSubstr("stopped early"));
    EXPECT_EQ(command.ask("probed"), "0");
    EXPECT_EQ(command.finish().status, 0);
    expect_no_kill();
}

TEST(OomScore, AllOfHeaptapDiesFirstButNotTheCommandThatItRuns) {
    Child command({heaptap_path(), "run", "--", "sh", "-c", "cat /proc/self/oom_score_adj; read -r _"});
    EXPECT_EQ(command.read_line() + '\n', read_text("/proc/self/oom_score_adj"));
    for (const Pid pid :
         {Pid{command.pid()}, await_helper(command, "heaptap-keeper"), await_helper(command, "heaptap-inspect")})
        EXPECT_EQ(read_text(proc_path(pid, "oom_score_adj")), "1000\n");
}

TEST(OomKill, IsToldFromAnotherEndWithoutBpf) {
    const MemoryCgroup cgroup;
    for (const bool runs_out : {false, true}) {
        Child victim(cgroup.inside({program_path("puppet")}));
        victim.ask("fill 1000 200");
        cgroup.leave_room(16 * kMiB);
        Child explain({"setpriv", "--bounding-set", "-bpf,-perfmon,-sys_admin", heaptap_path(), "explain", "--format",
                       "json", victim.pid_text()});
        explain.wait_for_err("without stacks");
        runs_out ? victim.send("fill 1000 1000000\n") : victim.signal(SIGKILL);
        const Process process = parse_snapshot(explain.finish().out).processes.at(0);
        EXPECT_EQ(process.state, ProcessState::Exited);
        EXPECT_EQ(process.oom_killed, runs_out);
        ASSERT_EQ(cgroup.oom_kills(), runs_out ? 1U : 0U);
    }
}

// Only a neighbour that grows faster than heaptap can see makes the OOM killer act. Here heaptap is held meanwhile.
TEST_F(SharedCgroup, AHelperThatTheOomKillerEndsGetsANote) {
    cgroup.leave_room(60 * kMiB);
    Child explain(heaptap_inside({"explain", "-d", "8s"}));
    const Pid walker = await_helper(explain, "heaptap-walker");
    ASSERT_TRUE(eventually([&] {
        return parse_kibibytes(read_text(proc_path(walker, "status")), "RssAnon:") > 8 * kMiB &&
               kill(raw(walker), SIGSTOP) == 0;
    }));
    explain.signal(SIGSTOP);
    {
        Child neighbour(cgroup.inside({program_path("puppet")}));
        while (cgroup.oom_kills() == 0) neighbour.ask("fill 16 65520");
    }
    explain.signal(SIGCONT);
    EXPECT_THAT(explain.finish().out, HasSubstr("The OOM killer ended the helper"));
    EXPECT_EQ(target.ask("ping"), "0");
}

}  // namespace
}  // namespace heaptap::test
