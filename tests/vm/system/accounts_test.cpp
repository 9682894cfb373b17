// Services whose cgroups grow while their RSS does not.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <list>
#include <sstream>

#include "cgroup.h"
#include "snapshot/snapshot_json.h"
#include "support/daemon/running_daemon.h"
#include "support/tracing/queries.h"
#include "system/process/proc_files.h"

namespace heaptap::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

/// A tmpfs keeps neither a page cache nor the names of missing files.
struct Accounts : testing::Test {
    void SetUp() override {
        ASSERT_EQ(
            run({"sh", "-c", R"(mkfs.ext4 -qF -O ^has_journal /dev/ram1 && mount /dev/ram1 "$0")", disk.path()}).status,
            0);
    }
    void TearDown() override { run({"umount", "--lazy", disk.path()}); }

    [[nodiscard]] Outcome heaptap(const Arguments& arguments) const {
        Outcome outcome = run(joined(joined({heaptap_path()}, arguments), {"-o", saved}));
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return outcome;
    }

    TemporaryFolder disk;
    TemporaryFolder memory;
    std::string saved = memory / "saved.json";
};

struct Service {
    Service(const std::string& name, const std::string& folder)
        : cgroup(name + ".service"), process(cgroup.around({program_path("explain_outside"), name, folder})) {
        process.read_line();
    }

    Cgroup cgroup;
    Child process;
};

TEST_F(Accounts, EachServiceGetsItsKindItsFunctionAndItsVerdictAndThePartsAddUp) {
    struct Case {
        const char* name;
        MemoryKind kind;
        const char* function;
        GrowthVerdict verdict;
    };
    constexpr std::array<Case, 4> kCases{{{"tmpfs", MemoryKind::Shared, "save_upload", GrowthVerdict::Growing},
                                          {"sockets", MemoryKind::Kernel, "send_update", GrowthVerdict::Growing},
                                          {"dentries", MemoryKind::Kernel, "find_template", GrowthVerdict::Growing},
                                          {"log", MemoryKind::Files, "write_log", GrowthVerdict::Steady}}};
    std::list<Service> services;
    Arguments selectors;
    for (const Case& each : kCases) {
        services.emplace_back(each.name, each.kind == MemoryKind::Shared ? memory.path() : disk.path());
        selectors = joined(selectors, {"--unit", each.name});
    }
    const std::string text = heaptap(joined({"explain", "-d", "20s"}, selectors)).out;
    const Snapshot snapshot = load_snapshot(saved);
    auto service = services.begin();
    for (const Case& each : kCases) {
        SCOPED_TRACE(fmt::format("{}\n{}", each.name, text));
        const Process& process = *std::ranges::find(snapshot.processes, Pid{service++->process.pid()}, &Process::pid);
        EXPECT_EQ(process.verdict, each.verdict);
        EXPECT_EQ(process.findings.at(0).kind, each.kind);
        EXPECT_TRUE(holds(snapshot, process.findings[0].stack.value_or(Stack()), each.function));
    }
    EXPECT_THAT(to_json(snapshot), HasSubstr("app.log"));

    for (const Service& each : services) each.process.signal(SIGSTOP);
    for (const Service& each : services) {
        EXPECT_THAT(heaptap({"census", "--cgroup", each.cgroup.path()}).out, HasSubstr(".service is charged "));
        const auto charge =
            read_number(each.cgroup.path() + (Cgroup::is_legacy() ? "/memory.usage_in_bytes" : "/memory.current"));
        const Account account = load_snapshot(saved).accounts.at(0);
        Bytes sum = 0;
        for (const AccountPart& part : account.parts) sum += part.bytes;
        EXPECT_NEAR(sum, charge.value(), *charge / 20.0) << each.cgroup.path();
    }
}

Bytes slab_bytes(const std::string& cache) {
    const std::string all = read_text("/proc/slabinfo");
    Bytes active = 0;
    Bytes objects = 0;
    Bytes size = 0;
    std::istringstream(all.substr(all.find('\n' + cache + ' ') + cache.size() + 1)) >> active >> objects >> size;
    return objects * size;
}

TEST_F(Accounts, TheHostsKernelMemoryAgreesWithSlabinfoAndLeadsToItsService) {
    Service service("dentries", disk.path());
    service.process.signal(SIGSTOP);
    Attached attached({"--kernel"});
    const Bytes before = slab_bytes("dentry");
    service.process.signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return slab_bytes("dentry") > before + (12 << 20); }));
    service.process.signal(SIGSTOP);
    const Bytes growth = slab_bytes("dentry") - before;
    const Traced traced = attached.stop();
    Bytes live = 0;
    for (const PageSite& site : process_named(traced.snapshot, "explain_outside").kernel.value().sites) {
        if (holds(traced.snapshot, site.stack, "find_template") && holds(traced.snapshot, site.stack, "d_alloc"))
            live += site.resident_bytes.value();
    }
    EXPECT_NEAR(live, growth, growth / 10.0);
    EXPECT_THAT(traced.out, ContainsRegex("reclaimable slabs, taken in [^\n]*d_alloc[^\n]*\n +at find_template"));

    service.process.signal(SIGCONT);
    EXPECT_THAT(
        heaptap({"explain", "--all", "-d", "10s"}).out,
        ContainsRegex(
            "^The host uses(.*\n)*.*/s  reclaimable slabs(.*\n)*Largest slabs: dentry(.*\n)*.*/s  /dentries.service"));

    service.cgroup.set("memory.max", "1G");
    const RunningDaemon daemon({"--no-heap", "--kernel", "--unit", "dentries"});
    const LabelSet unit{{"unit", "dentries.service"}};
    ASSERT_TRUE(eventually([&] {
        return daemon.scrape().sum("heaptap_kernel_live_bytes", {{"function", "find_template"}}) > 0;
    }));
    const Scrape scrape = daemon.scrape();
    EXPECT_GT(scrape.one("heaptap_cgroup_charged_bytes", {{"use", "reclaimable slabs"}, {"kind", "kernel"}}), growth);
    EXPECT_EQ(scrape.one("heaptap_cgroup_limit_bytes", unit), 1 << 30);
    EXPECT_EQ(scrape.one("heaptap_cgroup_oom_kills_total", unit), 0);
}

}  // namespace
}  // namespace heaptap::test
