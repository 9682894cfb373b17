// The daemon, with programs whose files are trouble.
#include "helpers.h"
#include "support/daemon/running_daemon.h"
#include "support/tracing/queries.h"
#include "support/tracing/trace.h"

namespace heaptap::test {
namespace {

Arguments exactly(const Child& target) { return {"--exact", "-p", target.pid_text()}; }

/// Has a puppet leak until the daemon shows that with its names.
void await_leak(const RunningDaemon& daemon, Child& puppet) {
    EXPECT_TRUE(eventually([&] {
        puppet.ask("leak 1 100");
        return !sites_holding(daemon.snapshot(), "leak").empty();
    }));
}

std::size_t files_held_in(const std::string& folder, pid_t pid) {
    std::size_t count = 0;
    for (const auto& entry : std::filesystem::directory_iterator(proc_path(Pid{pid}, "fd"))) {
        std::error_code closed_meanwhile;
        count += std::filesystem::read_symlink(entry, closed_meanwhile).native().starts_with(folder) ? 1 : 0;
    }
    return count;
}

class LibraryOnFuse : public testing::TestWithParam<bool> {};

INSTANTIATE_TEST_SUITE_P(Frozen, LibraryOnFuse, testing::Bool(),
                         [](const auto& before) { return before.param ? "BeforeTheDaemonStarts" : "WhileItRuns"; });

TEST_P(LibraryOnFuse, CostsNoScrapeNoOtherNameAndNoEnd) {
    const TemporaryFolder folder;
    std::filesystem::copy_file(program_path("puppet_plugin.so"), folder / "plugin.so");
    std::filesystem::resize_file(folder / "plugin.so", 2 * kMebibyte);  // too large to be copied
    // In this order, so that the server ends first and lets go of whoever waits for it.
    std::optional<Child> puppet;
    std::optional<RunningDaemon> daemon;
    const FuseMirror mirror(folder.path());
    const std::string plugin = mirror / "plugin.so";
    puppet.emplace(joined(mirror.entrance(), {"env", "LD_PRELOAD=" + plugin, program_path("puppet")}));
    puppet->ask("plugin " + plugin);

    if (GetParam()) mirror.freeze();
    daemon.emplace(exactly(*puppet));
    await_leak(*daemon, *puppet);
    mirror.freeze();
    ASSERT_EQ(puppet->ask("plugin " + plugin), "0");
    EXPECT_TRUE(eventually([&] {
        EXPECT_GT(daemon->scrape().sum("heaptap_callsite_live_bytes", {{"function", "leak"}}), 0);
        return testing::Value(daemon->snapshot().processes.at(0).notes,
                              testing::Contains(testing::ContainsRegex("plugin.so.*file system does not answer")));
    }));
    daemon->process().signal(SIGTERM);
    EXPECT_EQ(daemon->process().finish().status, 0);
}

TEST(DaemonFiles, DeletedPluginsAreLetGoAndKeepTheirNames) {
    constexpr std::uint64_t kPlugins = 20;
    const TemporaryFolder folder;
    Child puppet({program_path("puppet")});
    puppet.ask("ping");
    RunningDaemon daemon(exactly(puppet));
    await_leak(daemon, puppet);
    for (std::uint64_t index = 0; index < kPlugins; index++) {
        const std::string path = folder / fmt::format("plugin{}.so", index);
        std::filesystem::copy_file(program_path("puppet_plugin.so"), path);
        ASSERT_EQ(puppet.ask("plugin " + path), "0");
    }
    ASSERT_TRUE(eventually([&] { return files_held_in(folder.path(), daemon.process().pid()) == kPlugins; }));
    std::filesystem::remove_all(folder.path());
    // The kernel reports no unmapping, so the last one counts as mapped for as long as the process lives.
    EXPECT_TRUE(eventually([&] { return files_held_in(folder.path(), daemon.process().pid()) <= 1; }));
    EXPECT_EQ(sum_over(daemon.snapshot(), "in_plugin").allocations, kPlugins);
}

TEST(DaemonFiles, APerfMapOfAnotherUserNamesNothing) {
    Child puppet({program_path("puppet")});
    puppet.ask("ping");
    RunningDaemon daemon(exactly(puppet));
    await_leak(daemon, puppet);
    puppet.ask("jit 1 100");
    const std::string map = fmt::format("/tmp/perf-{}.map", puppet.pid());
    EXPECT_EQ(chown(map.c_str(), 1234, 1234), 0);
    EXPECT_TRUE(eventually([&] {
        const Snapshot snapshot = daemon.snapshot();
        return !sites_holding(snapshot, "generated_code").empty() ||
               testing::Value(snapshot.processes.at(0).notes, testing::Contains(testing::HasSubstr("belongs neither")));
    }));
    EXPECT_THAT(sites_holding(daemon.snapshot(), "generated_code"), testing::IsEmpty());
    std::filesystem::remove(map);
}

TEST(DaemonFiles, ThreeProgramsWithHugeDwarfGetTheirLinesInLittleMemory) {
    const TemporaryFolder folder;
    std::list<Child> puppets;
    Arguments options{"--exact"};
    for (const char* name : {"first", "second", "third"}) {
        write_with_huge_dwarf(program_path("puppet"), folder / name);
        puppets.emplace_back(Arguments{folder / name}).ask("ping");
        options.insert(options.end(), {"-p", puppets.back().pid_text()});
    }
    RunningDaemon daemon(options);
    EXPECT_TRUE(eventually([&] {
        for (Child& puppet : puppets) puppet.ask("leak 1 100");
        const auto has_line = [](const Frame& frame) { return frame.function == "leak" && frame.line; };
        return std::ranges::count_if(daemon.snapshot().frames, has_line) == 3;
    }));
    const Pid engine{daemon.process().pid()};
    std::vector<Pid> all = descendants_of(engine);
    all.push_back(engine);
    std::uint64_t peaks = 0;
    for (const Pid pid : all) peaks += std::strtoull(status_of(raw(pid), "VmHWM").c_str(), nullptr, 10) * 1024;
    EXPECT_GT(peaks, kMebibyte);
    EXPECT_LT(peaks, 300 * kMebibyte);
}

}  // namespace
}  // namespace heaptap::test
