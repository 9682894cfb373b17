#include <gmock/gmock.h>

#include "cgroup.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

namespace fs = std::filesystem;

void install(const fs::path& file, const fs::path& place) {
    fs::create_directories(place.parent_path());
    fs::copy_file(file, place);
}

/// Image layers: one with the C library, and one for each of two programs that are both /app/contained.
class Layers {
  public:
    Layers() {
#ifdef __aarch64__
        for (const std::string file : {"/lib/ld-linux-aarch64.so.1", "/lib/aarch64-linux-gnu/libc.so.6"}) {
#else
        for (const std::string file : {"/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6"}) {
#endif
            install(file, folder_ / "base" + file);
        }
        for (const std::string program : {"daemon_service", "daemon_other_service"}) {
            install(program_path(program), folder_ / program + "/app/contained");
        }
    }

    [[nodiscard]] std::string with(const std::string& program) const {
        return folder_ / program + ":" + folder_ / "base";
    }

  private:
    TemporaryFolder folder_;
};

/// Has its own mounts, pids and overlay root, in a cgroup that is named as Docker names them.
class Container {
  public:
    Container(char id_digit, const std::string& layers)
        : cgroup_("docker-" + std::string(64, id_digit) + ".scope"),
          service_(cgroup_.around({"unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", kStart, layers}),
                   folder_.path()) {
        service_.ask("leak 0 0");
    }

    Child& service() { return service_; }

  private:
    static constexpr const char* kStart = R"(
        mkdir upper work root
        mount -t overlay -o "lowerdir=$0,upperdir=$PWD/upper,workdir=$PWD/work" overlay root
        mkdir root/host
        cd root
        pivot_root . host
        exec /app/contained)";

    Cgroup cgroup_;
    TemporaryFolder folder_;
    Child service_;
};

TEST(Containers, DifferentBinariesAtOnePathAreToldApartAndSharedLayersCountOnce) {
    const fs::path docker = "/var/lib/docker/containers/" + std::string(64, 'a');
    fs::create_directories(docker);
    write_text(docker / "config.v2.json", R"({"Name": "/sessions"})");

    const Layers layers;
    Container sessions('a', layers.with("daemon_service"));
    const RunningDaemon daemon({"--comm", "contained", "--exact"});
    Container orders('b', layers.with("daemon_other_service"));
    Container twin('c', layers.with("daemon_other_service"));

    const std::vector<std::tuple<Container*, std::string, std::string>> expected{
        {&sessions, "sessions", "remember_session"},
        {&orders, "bbbbbbbbbbbb", "remember_order"},
        {&twin, "cccccccccccc", "remember_order"}};
    for (const auto& [container, label, function] : expected)
        daemon.await_probes(container->service(), {{"container", label}});
    for (const auto& [container, label, function] : expected) container->service().ask("leak 100 1000");

    const Scrape scrape = daemon.scrape();
    for (const auto& [container, label, function] : expected) {
        const LabelSet site{{"container", label}, {"function", function}};
        EXPECT_EQ(scrape.one("heaptap_callsite_allocations_total", site), 100) << label;
        EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", site), 100'000) << label;
        EXPECT_EQ(scrape.one("heaptap_heap_live_bytes", {{"container", label}}), 100'000) << label;
        const std::string pid =
            scrape.find("heaptap_process_resident_bytes", {{"container", label}}).begin()->first.at("pid");
        EXPECT_EQ(read_text("/proc/" + pid + "/comm"), "contained\n") << "pids are those of heaptap's namespace";
    }
}

TEST(Containers, HeaptapInAPidNamespaceSeesItsOwnProcessesByTheirPidsThere) {
    const UniqueProgram program;
    const Child outside({program.path()});
    RunningDaemon daemon({"--comm", program.comm(), "--exact"}, {"unshare", "--pid", "--mount-proc", "--kill-child"});
    const std::string unshare = daemon.process().pid_text();
    const std::string heaptap = word_after(read_text("/proc/" + unshare + "/task/" + unshare + "/children"), "");

    Child inside({"nsenter", "--target", heaptap, "--pid", "sh", "-c", R"(echo $$ && exec "$0")", program.path()});
    const std::string inner_pid = inside.read_line();
    daemon.await_probes(inside, {});
    inside.ask("leak 10 100");

    const Scrape scrape = daemon.scrape();
    EXPECT_EQ(scrape.one("heaptap_processes"), 1);
    EXPECT_GT(scrape.one("heaptap_process_resident_bytes", {{"pid", inner_pid}}), 0);
    EXPECT_EQ(scrape.one("heaptap_callsite_live_bytes", {{"function", "remember_session"}}), 1000);
}

}  // namespace
}  // namespace heaptap::test
