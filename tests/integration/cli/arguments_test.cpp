// The command line as people and shells write it.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <set>

#include "snapshot/snapshot_json.h"
#include "support/daemon/running_daemon.h"
#include "support/tracing/trace.h"

namespace heaptap::test {
namespace {

/// The pids in the snapshot that a command saves.
std::set<std::string> pids_followed_by(const Arguments& command, const std::string& folder = {}) {
    const TemporaryFolder saved;
    const Outcome outcome =
        run(joined(joined({heaptap_path()}, command), {"--no-heap", "-d", "0m0.01s", "-o", saved / "out"}), folder);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::set<std::string> pids;
    for (const Process& process : load_snapshot(saved / "out").processes) pids.insert(std::to_string(raw(process.pid)));
    return pids;
}

TEST(Selectors, SeveralPidsMayComeAsPgrepAndPidofPrintThem) {
    const Child first({"cat"});
    const Child second({"cat"});
    const std::string one = first.pid_text();
    const std::string two = second.pid_text();
    for (const Arguments& command :
         std::vector<Arguments>{{"attach", "-p", fmt::format("{} {}", one, two), "--budget", "OFF"},
                                {"attach", fmt::format("--pid=0{}\n00{}\n", one, two)},
                                {"attach", one, two},
                                {"top", "-b", one, two},
                                {"daemon", "-p", one, two, "--listen", "Off", "--socket", "off"}}) {
        EXPECT_EQ(pids_followed_by(command), (std::set{one, two})) << testing::PrintToString(command);
    }
}

TEST(Selectors, ABareNameIsAProcessThoughItsProgramLiesInTheFolder) {
    const UniqueProgram program;
    Child service({program.path()});
    service.ask("leak 0 0");
    for (const char* command : {"attach", "top"}) {
        EXPECT_EQ(pids_followed_by({command, program.comm()}, std::filesystem::path(program.path()).parent_path()),
                  std::set{service.pid_text()});
    }
}

TEST(Mistakes, AreNamedWithTheirCure) {
    const std::string nobody = UniqueProgram().comm();
    const std::vector<std::tuple<Arguments, int, std::string>> cases{
        {{}, 2, "Subcommands:"},
        {{"atach"}, 2, "did you mean `heaptap attach`?"},
        {{"4242"}, 2, "did you mean `heaptap attach 4242`?"},
        {{"frobnicate"}, 2, "must be one of explain, census"},
        {{"report", "a", "--formt=json"}, 2, "did you mean --format?"},
        {{"run", "--quite", "--", "true"}, 125, "did you mean --quiet?"},
        {{"attach", "-p", ""}, 2, "--pid is empty"},
        {{"attach", "-p", "-d", "1"}, 2, "seems to be empty"},
        {{"attach", "--tree"}, 2, "needs a selector"},
        {{"doctor", "-p", "4194305", "4194306"}, 2, "one process at a time"},
        {{"attach", "--comm", nobody + ",b", "--no-heap", "-d", "1ms"}, 1, "is read as one name"},
        {{"top", nobody, "--no-heap"}, 1, "no such snapshot, and no process is called"},
        {{"top", "missing.json"}, 1, "No such file"},
    };
    for (const auto& [arguments, status, message] : cases) {
        const Outcome outcome = run(joined({heaptap_path()}, arguments));
        EXPECT_EQ(outcome.status, status) << message;
        EXPECT_THAT(outcome.err, testing::HasSubstr(message));
    }
}

TEST(Output, KeepsItsOwnerUnlessAnyoneCouldHavePlantedIt) {
    constexpr uid_t kNobody = 65534;
    const TemporaryFolder folder;
    const auto owner_after_writing = [&](mode_t folder_mode) {
        chmod(folder.path().c_str(), folder_mode);
        write_text(folder / "out", "");
        EXPECT_EQ(chown((folder / "out").c_str(), kNobody, kNobody), 0);
        EXPECT_EQ(
            run({heaptap_path(), "report", source_path("tests/samples/minimal.json"), "-o", folder / "out"}).status, 0);
        struct stat status {};
        stat((folder / "out").c_str(), &status);
        return status.st_uid;
    };
    EXPECT_EQ(owner_after_writing(0755), kNobody);
    EXPECT_EQ(owner_after_writing(01777), 0);
}

}  // namespace
}  // namespace heaptap::test
