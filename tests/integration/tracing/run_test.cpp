#include "puppet.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

Outcome heaptap(const Arguments& arguments) { return run(joined({heaptap_path()}, arguments)); }

void expect_refusal(const Outcome& outcome, int status, const std::string& words) {
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(words));
}

TEST(Run, LeavesTheStreamsArgumentsAndStatusToTheCommand) {
    const Outcome outcome = heaptap(
        {"run", "--user", "nobody", "--", "sh", "-c", R"(echo "$@" $(id -un); exit 7)", "sh", "[a,b]", "--", "-o"});
    EXPECT_EQ(outcome.status, 7);
    EXPECT_EQ(outcome.out, "[a,b] -- -o nobody\n");
    EXPECT_THAT(outcome.err, HasSubstr("RSS"));
}

TEST(Run, ExitsAsEnvDoes) {
    expect_refusal(heaptap({"maxrss", "--", "/no/such/program"}), 127, "No such file");
    expect_refusal(heaptap({"maxrss", "--", "/dev/null"}), 126, "Permission denied");
    expect_refusal(heaptap({"run", "--user", "no-such-user", "--", "true"}), 125, "no such user");
    expect_refusal(heaptap({"run", "--frobnicate", "--", "true"}), 125, "--frobnicate");
    expect_refusal(heaptap({"run"}), 125, "no command");
}

TEST(Run, RefusesAnUnwritableOutputBeforeTheCommandStarts) {
    const Outcome outcome = heaptap({"run", "-o", "/no/such/folder/out.json", "--", "echo", "started"});
    expect_refusal(outcome, 125, "/no/such/folder");
    EXPECT_EQ(outcome.out, "");
}

TEST(Run, PassesASignalOnAndStillReports) {
    Puppet traced({heaptap_path(), "run", "--", program_path("puppet")});
    traced.ask("leak 3 100000");
    traced.signal(SIGINT);
    ASSERT_TRUE(eventually([&] { return !traced.running(); }));
    EXPECT_EQ(traced.finish().status, 128 + SIGINT);
    EXPECT_THAT(traced.err(), HasSubstr("leak"));
}

TEST(Run, CountsNothingAfterItsDurationButWaitsForTheCommand) {
    const TemporaryFolder folder;
    Puppet traced(
        {heaptap_path(), "run", "-d", in_guest() ? "15s" : "2s", "-o", folder / "out", "--", program_path("puppet")});
    ASSERT_TRUE(eventually([&] { return !traced.probed(); }));
    traced.ask("leak 3 100");
    traced.ask("touch 32");
    EXPECT_EQ(traced.finish().status, 0);
    const Snapshot snapshot = load_snapshot(folder / "out");
    EXPECT_EQ(sum_over(snapshot, "leak"), Counts{});
    EXPECT_GT(process_named(snapshot, "puppet").max_rss_bytes, 32 * kMib);
}

TEST(Run, NoHoldLeavesPtraceToTheCommand) {
    const Traced traced = trace({"--no-hold"}, {"sh", "-c", "grep TracerPid /proc/self/status; true"});
    EXPECT_EQ(traced.out, "TracerPid:\t0\n");
    EXPECT_TRUE(heap_of(process_named(traced.snapshot, "sh")).from_start);
}

TEST(Errors, NameTheMissingCapability) {
    const Arguments unprivileged{"setpriv", "--bounding-set=-bpf,-sys_admin", heaptap_path()};
    expect_refusal(run(joined(unprivileged, {"attach", "-p", std::to_string(getpid())})), 1, "CAP_BPF");
    expect_refusal(run(joined(unprivileged, {"run", "--", "true"})), 125, "CAP_BPF");
}

TEST(Errors, SayThatThereIsNoBtf) {
    expect_refusal(run({"unshare", "--mount", "sh", "-c", "mount -t tmpfs none /sys/kernel/btf && exec \"$0\" doctor",
                        heaptap_path()}),
                   1, "CONFIG_DEBUG_INFO_BTF");
}

TEST(Errors, SayWhyAProcessCannotBeTraced) {
    expect_refusal(heaptap({"attach", "-p", "99999999"}), 1, "no such process");
    Child narrow({program_path("program_32_bit")});
    narrow.read_line();
    expect_refusal(heaptap({"attach", "-p", narrow.pid_text()}), 1, "32-bit");
    const Process process = trace({}, {program_path("program_32_bit")}).snapshot.processes.at(0);
    EXPECT_THAT(process.untraced_reason.value(), HasSubstr("32-bit"));
    EXPECT_TRUE(process.max_rss_bytes);
}

TEST(Errors, RefuseOptionsThatMakeNoSense) {
    const Arguments attach{"attach", "-p", std::to_string(getpid())};
    expect_refusal(heaptap({"attach"}), 2, "selector");
    expect_refusal(heaptap({"attach", "-p", "0"}), 2, "no process id");
    expect_refusal(heaptap(joined(attach, {"--exact", "--budget", "2"})), 2, "--budget");
    expect_refusal(heaptap(joined(attach, {"--budget", "nan"})), 2, "percentage");
    expect_refusal(heaptap(joined(attach, {"--sample-bytes", "0"})), 2, "--sample-bytes");
    expect_refusal(heaptap(joined(attach, {"-d", "soon"})), 2, "duration");
}

}  // namespace
}  // namespace heaptap::test
