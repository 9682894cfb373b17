// `heaptap explain` on running programs whose rates are set by their own clocks.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "report/views/explanation.h"
#include "snapshot/snapshot_json.h"
#include "support/daemon/running_daemon.h"
#include "support/guest.h"
#include "support/tracing/trace.h"
#include "system/process/proc_files.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr double kShopRate = 1e6;

/// One whole watch, which is long enough for these clean cases, and longer where an emulator slows the looks.
Outcome explain_briefly(const Arguments& command) { return run(joined(command, {"-d", in_guest() ? "60s" : "10s"})); }

struct Explain : testing::Test {
    static Arguments command(const Child& target, const Arguments& options) {
        return joined({heaptap_path(), "explain", target.pid_text()}, options);
    }
    static void expect_the_cache(const Process& process) {
        EXPECT_EQ(process.verdict, GrowthVerdict::Growing);
        const Finding& first = process.findings.at(0);
        EXPECT_EQ(first.type, "shop::Response");
        EXPECT_EQ(first.held_by.value().at(0), "responses_by_request");
        EXPECT_NEAR(first.growth_bytes_per_second.value(), kShopRate, kShopRate / 5);
    }

    TemporaryFolder folder;
    std::string saved = folder / "saved.json";
    std::string shop_path = program_path("explain_shop");
};

TEST_F(Explain, NamesTheHolderAndTheLineOnOneScreenAndReportPrintsTheSame) {
    Child shop({shop_path});
    shop.read_line();
    const Outcome outcome = explain_briefly(command(shop, {"-o", saved}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, testing::StartsWith("heaptap: tracing explain_shop"));
    EXPECT_THAT(outcome.out, AllOf(HasSubstr(") is growing: +"), HasSubstr("Start at shop.cpp:30.")));
    EXPECT_LE(std::ranges::count(outcome.out, '\n'), 24) << outcome.out;

    const Process process = load_snapshot(saved).processes.at(0);
    expect_the_cache(process);
    EXPECT_THAT(
        process.findings[0].summary,
        ContainsRegex(R"(^responses_by_request holds .* and gains .*, allocated in cache_response \(shop.cpp:30\)$)"));
    EXPECT_EQ(process.heap.value().budget_ratio, 0.01);

    const auto report = [&](const Arguments& options) {
        return run(joined({heaptap_path(), "report", saved}, options)).out;
    };
    EXPECT_EQ(report({}), outcome.out);
    EXPECT_THAT(report({"--skip-frames", "cache_response"}), HasSubstr("Start at shop.cpp:34."));
    EXPECT_THAT(report({"--format", "folded"}),
                ContainsRegex(R"(;main;handle_request.*;\[held: responses_by_request > shop::Response\] [0-9]{8}\s)"));
}

// While any process has an event for its page faults, every process on the host pays for each of its own.
TEST_F(Explain, ALeakOfSmallBlocksOpensNoEventForPageFaults) {
    constexpr int kThreads = 200;
    Child service({program_path("crowded"), "threads", std::to_string(kThreads)});
    service.read_line();
    Child explain(command(service, {"-d", "10s"}));
    int most_events = 0;
    ASSERT_TRUE(eventually([&] {
        int events = 0;
        for_each_descriptor(Pid{explain.pid()}, [&](const std::string& /*number*/, std::string_view file) {
            if (file == "anon_inode:[perf_event]") events++;
            return true;
        });
        most_events = std::max(most_events, events);
        return !explain.running();
    }));
    EXPECT_THAT(explain.finish().out, HasSubstr("allocated in remember_visitor"));
    EXPECT_LT(most_events, kThreads);
}

TEST_F(Explain, ACacheThatHasFilledIsSteady) {
    Child shop({shop_path, "bounded"});
    shop.read_line();
    const Outcome outcome = explain_briefly(command(shop, {"--format", "json"}));
    const Snapshot snapshot = parse_snapshot(outcome.out);
    EXPECT_EQ(snapshot.verdict, GrowthVerdict::Steady);
    EXPECT_LT(snapshot.processes.at(0).hidden_growth_bytes_per_second.value(), 32 << 10);
}

TEST_F(Explain, AReplayNeedsNoProcessAndPrintsWhatTheWatchDid) {
    const std::string recording = folder / "recording.json.gz";
    Child shop({shop_path});
    shop.read_line();
    const Outcome watched = explain_briefly(command(shop, {"--record", recording, "-o", saved}));
    shop.signal(SIGKILL);
    const Process process = load_snapshot(saved).processes.at(0);
    expect_the_cache(process);
    EXPECT_FALSE(process.readings);
    EXPECT_EQ(run({heaptap_path(), "explain", "--replay", recording}).out, watched.out);
    EXPECT_THAT(run({heaptap_path(), "report", recording}).err, HasSubstr("is a recording; `heaptap explain --replay"));
    EXPECT_THAT(run({heaptap_path(), "explain", "--replay", saved}).err, HasSubstr("holds no readings"));
}

TEST_F(Explain, WithoutADurationAWatchThatMoreTimeWouldDecideGoesOnAndSaysSo) {
    Child warming({program_path("explain_charged"), "warming"});
    warming.read_line();
    const Outcome outcome = run(command(warming, {"-o", saved}));
    EXPECT_THAT(outcome.err, HasSubstr("the watch goes on"));
    const Process process = load_snapshot(saved).processes.at(0);
    EXPECT_EQ(process.verdict, GrowthVerdict::Steady);
    EXPECT_GT(process.watched_seconds, 50);
}

TEST_F(Explain, JudgesWhatTheServiceIsCharged) {
    using enum GrowthVerdict;
    for (const auto& [service, verdict, words] : {std::tuple("pool", Filling, "ceiling of\\s128 MiB"),
                                                  {"shared_pool", Filling, "[0-9]+  filling[^\n]*\n *[0-9]+  steady"},
                                                  {"copies", Filling, "copied in\\s+write_page(.|\n)*copy-on-write"},
                                                  {"lazy", Steady, "MADV_FREE"},
                                                  {"untouched", Steady, "has never been touched"},
                                                  {"reserved", Growing, "first touched in\\s+write_page"}}) {
        Child target({program_path("explain_charged"), service});
        target.read_line();
        EXPECT_THAT(explain_briefly(command(target, {"-o", saved})).out, ContainsRegex(words)) << service;
        const Snapshot snapshot = load_snapshot(saved);
        EXPECT_EQ(snapshot.verdict, verdict) << service;
        EXPECT_NEAR(explanation_of(snapshot).growth, verdict == Steady ? 0 : kShopRate, kShopRate / 5) << service;
    }
}

TEST_F(Explain, NamesWhatAProcessHoldsOutsideItsRss) {
    for (const auto& [service, summary] : {std::pair("pipes", "unread in [0-9,]+ pipes, .* caused by notify_worker"),
                                           {"memfd", "is shared memory, .*/memfd:frame.* filled by share_frame"},
                                           {"sockets", "queued in [0-9,]+ sockets, .* caused by send_update"},
                                           {"descriptors", "open descriptors, .* caused by open_config"}}) {
        Child target({program_path("explain_outside"), service});
        target.read_line();
        ASSERT_EQ(explain_briefly(command(target, {"-o", saved})).status, 0);
        const Finding first = load_snapshot(saved).processes.at(0).findings.at(0);
        EXPECT_THAT(first.summary, ContainsRegex(summary));
        const double rate = first.place == "descriptors" ? 128 << 10 : 1 << 20;
        EXPECT_NEAR(first.growth_bytes_per_second.value(), rate, rate / 4) << service;
    }
}

TEST_F(Explain, NamesTheClassThatGrowsInPythonsOwnHeapAndTheFunctionThatMakesIt) {
    Child service({"/usr/bin/python3", "-uc", R"(
import time
class Visit:
    __slots__ = [f"field{number}" for number in range(28)]  # 256 bytes with the headers
visits = []
def note_visits(): visits.extend([Visit() for _ in range(40)])
print(); start = time.monotonic()
def glance(): [Visit() for _ in range(40)]  # takes every fault, and leaves its places to the leak
while True:
    glance(); note_visits(); time.sleep(max(0, start + len(visits) / 4000 - time.monotonic())))"});
    service.read_line();
    ASSERT_EQ(explain_briefly(command(service, {"-o", saved})).status, 0);
    const Finding first = load_snapshot(saved).processes.at(0).findings.at(0);
    EXPECT_EQ(first.kind, MemoryKind::Runtime);
    EXPECT_EQ(first.type, "Visit");
    EXPECT_THAT(first.summary, HasSubstr(" in note_visits"));
    EXPECT_NEAR(first.growth_bytes_per_second.value(), 4000 * 256, 4000 * 256 / 4.0);
}

TEST_F(Explain, NamesAMappingThatFollowsMoreFaultsThanAWindowCanTake) {
    Child service({"/usr/bin/python3", "-uc", R"(
import mmap, time
def filled(size):
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE); memory.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(0, size, 4096): memory[page] = 1
    return memory
def sort_batch(): filled(48 << 20).close()
def open_segment(): segments.append(filled(512 << 10))
segments = []; print()
while True: sort_batch(); open_segment(); time.sleep(0.2))"});
    service.read_line();
    ASSERT_EQ(explain_briefly(command(service, {"-o", saved})).status, 0);
    EXPECT_THAT(run({heaptap_path(), "report", saved}).out,
                ContainsRegex(" 1\\. [^\n]*mapping(.*\n){1,4} +open_segment"));
}

TEST_F(Explain, TheKernelsPagesAreLiveUntilAnotherProcessFreesThem) {
    Child writer({"/usr/bin/python3", "-uc", R"(
import os, time
pipes = [os.pipe() for _ in range(40)]
def fill():
    for _, end in pipes: os.write(end, bytes(65536))
print(*(end for end, _ in pipes[:10])); input()
fill(); print(); input())"});
    std::istringstream drained(writer.read_line());
    Attached attached(writer, {"--kernel", "--no-heap", "--budget", "off"});
    writer.ask("");
    for (int end = 0; drained >> end;)
        ASSERT_EQ(run({"head", "-c", "65536", fmt::format("/proc/{}/fd/{}", writer.pid(), end)}).status, 0);
    const Traced traced = attached.stop();
    Bytes allocated = 0;
    Bytes live = 0;
    for (const PageSite& site : traced.snapshot.processes.at(0).kernel.value().sites) {
        allocated += site.use == "pipes" ? site.faulted_bytes : 0;
        live += site.use == "pipes" ? site.resident_bytes.value() : 0;
    }
    EXPECT_EQ(allocated, 40 * 65536);
    EXPECT_NEAR(live, 30 * 65536, 10 * 2 * getpagesize());  // a pipe keeps a page or two for its next write
    EXPECT_THAT(traced.out, ContainsRegex("pipes, taken in [a-z_ <]*pipe_write[^\n]*\n +at fill"));
}

TEST_F(Explain, GivesAMasterAndItsWorkersOneVerdictAndNamesTheOneThatGrows) {
    Child master({shop_path, "workers"});
    const std::string worker = master.read_line();
    const std::string text = explain_briefly(command(master, {})).out;
    EXPECT_THAT(text, AllOf(HasSubstr("explain_shop (4 processes) is growing"),
                            HasSubstr(fmt::format("1. pid {}: responses_by_request holds", worker)),
                            ContainsRegex("COMMAND\n *" + worker + "  growing[^\n]*\n *[0-9]+  steady +- "),
                            Not(ContainsRegex("is shared memory.*is shared memory")),
                            ContainsRegex("Total  [0-9.]+ MiB in 4 running processes.*PSS")));
}

TEST_F(Explain, WithoutRootFindsAllButTheStackAndRefusesAnotherUsersProcess) {
    const Arguments as_nobody{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
    std::filesystem::permissions(folder.path(), std::filesystem::perms{0777});
    std::filesystem::copy(heaptap_path(), folder / "heaptap");
    std::filesystem::copy(shop_path, folder / "shop");
    Child shop(joined(as_nobody, {folder / "shop"}));
    shop.read_line();
    const Arguments explain = joined(as_nobody, {folder / "heaptap", "explain", "-o", saved});
    const Outcome outcome = explain_briefly(joined(explain, {shop.pid_text()}));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.err, testing::StartsWith("heaptap: tracing shop"));
    EXPECT_THAT(outcome.out, HasSubstr("As root, heaptap would also name the line"));
    const Process process = load_snapshot(saved).processes.at(0);
    expect_the_cache(process);
    EXPECT_FALSE(process.findings[0].stack);

    Child roots({shop_path, "bounded"});
    roots.read_line();
    const Outcome refused = run(joined(explain, {roots.pid_text()}));
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.out, AllOf(HasSubstr("undecided"), ContainsRegex("belongs\\sto\\sanother\\suser")));
}

TEST_F(Explain, WhereTracingIsImpossibleFindsAllButTheStackAndSaysWhy) {
    const std::map<std::string, Arguments> obstacles{
        {"has\\sno\\sBPF", {program_path("explain_old_kernel")}},
        {"no\\sBTF", {"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none /sys/kernel/btf && exec "$0" "$@")"}},
        {"needs\\sCAP_BPF", {"setpriv", "--bounding-set=-bpf,-sys_admin"}}};
    for (const auto& [cause, obstacle] : obstacles) {
        SCOPED_TRACE(cause);
        Child shop({shop_path});
        shop.read_line();
        const Outcome outcome = explain_briefly(joined(obstacle, command(shop, {"-o", saved})));
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        EXPECT_THAT(outcome.out, ContainsRegex(cause));
        const Process process = load_snapshot(saved).processes.at(0);
        expect_the_cache(process);
        EXPECT_FALSE(process.findings[0].stack);
        EXPECT_THAT(run(joined(obstacle, {heaptap_path(), "census", shop.pid_text()})).out,
                    HasSubstr("responses_by_request"));

        const Outcome doctor = run(joined(obstacle, {heaptap_path(), "doctor"}));
        EXPECT_EQ(doctor.status, 1);
        EXPECT_THAT(doctor.err, AllOf(ContainsRegex(cause), HasSubstr("`heaptap census` still works")));
        EXPECT_THAT(doctor.out, AllOf(ContainsRegex("census, verdicts +yes"), ContainsRegex("heap stacks +no")));
    }
}

TEST_F(Explain, EndsEarlyWithWhatItHasAtCtrlCAndWhenTheProcessEnds) {
    Child shop({shop_path});
    shop.read_line();
    for (const bool interrupts : {true, false}) {
        Child heaptap(command(shop, {"-d", "1h"}));
        heaptap.wait_for_err("heaptap: tracing");
        interrupts ? heaptap.signal(SIGINT) : shop.signal(SIGKILL);
        const Outcome outcome = heaptap.finish();
        EXPECT_EQ(outcome.status, 0);
        EXPECT_THAT(outcome.out, AllOf(HasSubstr("undecided"), HasSubstr(interrupts ? "Watch for longer" : "SIGKILL")));
    }
}

TEST_F(Explain, RefusesWhatCannotWorkAtOnce) {
    const auto refusal = [](const Arguments& words) {
        const Outcome outcome = run(joined({heaptap_path(), "explain"}, words));
        return fmt::format("{} {}", outcome.status, outcome.err);
    };
    EXPECT_THAT(refusal({}), HasSubstr("2 heaptap: explain needs a selector"));
    EXPECT_THAT(refusal({"no-such-name-7"}), HasSubstr("1 heaptap: no process is called"));
    EXPECT_THAT(refusal({"no-such-name-7", "-d", "0"}), HasSubstr("2 heaptap: --duration is 0"));
    EXPECT_THAT(refusal({"no-such-name-7", "--budget", "lots"}), HasSubstr("2 heaptap: --budget is 'lots'"));
}

TEST_F(Explain, TheDaemonExplainsOnlyWhenItsSocketAsks) {
    Child shop({shop_path});
    shop.read_line();
    const RunningDaemon daemon({"-p", shop.pid_text()});
    const DaemonClient findings("http://" + daemon.address() + "/explain");
    EXPECT_EQ(ask_raw(daemon.address(), request_for("POST", "/explain/" + shop.pid_text())).status, 404);
    EXPECT_THAT(findings.snapshot().processes, testing::IsEmpty());

    daemon.control().explain(Pid{shop.pid()});
    const LabelSet cache{{"kind", "held"},
                         {"type", "shop::Response"},
                         {"holder", "responses_by_request"},
                         {"function", "cache_response(long)"}};
    ASSERT_TRUE(eventually([&] {
        const std::vector<Process> explained = findings.snapshot().processes;
        // A holder takes two full looks, which are further apart on a slow machine.
        return !explained.empty() && explained[0].watched_seconds >= 10 && !explained[0].findings.empty() &&
               explained[0].findings[0].held_by;
    }));
    const Scrape scrape = daemon.scrape();
    EXPECT_NEAR(scrape.one("heaptap_finding_growth_bytes_per_second", cache), kShopRate, kShopRate / 5);
    EXPECT_GT(scrape.one("heaptap_finding_bytes", cache), 1e7);
    EXPECT_GT(scrape.one("heaptap_memory_bytes", {{"kind", "held"}}), 1e7);
    EXPECT_NEAR(scrape.one("heaptap_census_timestamp_seconds"), static_cast<double>(time(nullptr)), 100);

    const Process process = findings.snapshot().processes.at(0);
    expect_the_cache(process);
    EXPECT_FALSE(process.cmdline);
    EXPECT_THAT(run({heaptap_path(), "report", daemon.socket()}).out,
                AllOf(HasSubstr("Start at shop.cpp:30."), HasSubstr("calls to glibc")));
}

}  // namespace
}  // namespace heaptap::test
