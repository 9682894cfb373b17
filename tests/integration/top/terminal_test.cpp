// top on a saved snapshot: what it does to the terminal, and what it prints without one.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "integration/top/tmux/tmux.h"
#include "samples/snapshots.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

struct SavedFile : testing::Test {
    SavedFile() { write_text(file, to_json(estimated_shop_snapshot())); }

    Tmux tmux;
    std::string file = tmux.folder() / "shop.json";
};

TEST_F(SavedFile, QuitAndEverySignalRestoreTheTerminal) {
    for (const char* key : {"q", "F10", "C-c"}) {
        tmux.start_top("shop.json");
        tmux.press({key});
        EXPECT_EQ(tmux.exit_status(), 0) << key;
        EXPECT_TRUE(tmux.is_restored()) << key;
    }
    for (const auto& [number, status] : {std::pair(SIGTERM, 0), {SIGHUP, 0}, {SIGQUIT, 0}, {SIGABRT, 128 + SIGABRT}}) {
        tmux.start_top("shop.json");
        kill(tmux.top_pid(), number);
        EXPECT_EQ(tmux.exit_status(), status) << number;
        EXPECT_TRUE(tmux.is_restored()) << number;
    }
}

TEST_F(SavedFile, CtrlZHandsTheTerminalBackAndFgTakesItAgain) {
    tmux.start_top("shop.json");
    tmux.press({"C-z"});
    tmux.wait_for("Stopped");
    EXPECT_TRUE(tmux.is_restored());
    tmux.resize(150, 30);
    tmux.enter("fg");
    tmux.wait_for("HEAP PEAK");
    tmux.press({"Enter"});
    tmux.wait_for("at parse");
    tmux.press({"Down"});
    tmux.wait_for("at remember");
    tmux.press({"q"});
    EXPECT_TRUE(tmux.is_restored());
}

TEST_F(SavedFile, EndsWhenItsTerminalGoesAway) {
    tmux.start_top("shop.json -o last.json");
    const std::string command_line = fmt::format("/proc/{}/cmdline", tmux.top_pid());
    tmux.command({"kill-pane"});
    EXPECT_TRUE(eventually([&] { return run({"cat", command_line}).out.empty(); }));
    EXPECT_EQ(load_snapshot(tmux.folder() / "last.json"), estimated_shop_snapshot());
}

TEST_F(SavedFile, SurvivesATinyWindow) {
    tmux.start_top("shop.json");
    tmux.resize(12, 2);
    tmux.wait_for("^\\? Help$");
    tmux.resize(1, 1);
    tmux.press({"Enter", "End"});
    tmux.resize(80, 24);
    tmux.wait_for("parse  shop.cpp:10");
}

TEST_F(SavedFile, RespectsNoColorAndAnAsciiLocale) {
    const auto colour = ContainsRegex("\x1b\\[([0-9]+;)*[34][0-7][;m]");
    tmux.start_top("shop.json");
    tmux.wait_for("▇");
    EXPECT_THAT(tmux.command({"capture-pane", "-p", "-e"}), colour);
    tmux.press({"q"});
    ASSERT_EQ(tmux.exit_status(), 0);

    tmux.start_top("shop.json", "NO_COLOR=1 LC_ALL=C");
    const std::string text = tmux.wait_for("remember");
    EXPECT_THAT(tmux.command({"capture-pane", "-p", "-e"}), AllOf(Not(colour), ContainsRegex("[[;]7m")));
    EXPECT_TRUE(std::ranges::all_of(text, [](unsigned char byte) { return byte <= '~'; })) << text;
}

TEST_F(SavedFile, ANameCannotSteerTheTerminalAndAWideOneCanBeTyped) {
    Snapshot snapshot = shop_snapshot();
    add_process(snapshot, 7, "\x1b]2;own\a");
    add_process(snapshot, 8, "数据库");
    write_text(file, to_json(snapshot));
    tmux.start_top("shop.json");
    tmux.wait_for(R"(exact +\\x1b]2;own\\x07)");
    EXPECT_THAT(tmux.command({"display-message", "-p", "#{pane_title}"}), Not(HasSubstr("own")));
    tmux.press({"/", "据", "Enter"});
    tmux.wait_for("─ 数据库 \\(pid 8\\) (─){63}$");
}

TEST_F(SavedFile, ReadsKeysFromTheTerminalWhenTheSnapshotIsPiped) {
    tmux.start_top("-", "cat shop.json |");
    tmux.press({"Enter"});
    tmux.wait_for("at parse  shop.cpp:10");
}

TEST_F(SavedFile, AnUnknownTerminalIsAnErrorAndADumbOneGetsText) {
    tmux.enter(fmt::format("TERM=nonesuch '{}' top shop.json", heaptap_path()));
    tmux.wait_for("cannot draw on a terminal of type 'nonesuch'");
    EXPECT_EQ(tmux.exit_status(), 1);
    EXPECT_TRUE(tmux.is_restored());
    tmux.enter(fmt::format("TERM=dumb '{}' top shop.json", heaptap_path()));
    tmux.wait_for("Top callers by new pages");
}

TEST_F(SavedFile, PrintsOnceWithoutATerminal) {
    const Outcome once = run({heaptap_path(), "top", file});
    EXPECT_EQ(once.status, 0);
    EXPECT_THAT(once.out, AllOf(HasSubstr("remember  shop.cpp:20"), Not(HasSubstr("\x1b"))));
    EXPECT_EQ(run({heaptap_path(), "top", "--batch", "-n", "3", file}).out, once.out);
    EXPECT_THAT(run({"sh", "-c", "\"$0\" top \"$1\" >/dev/full", heaptap_path(), file}).err,
                HasSubstr("No space left"));
}

TEST_F(SavedFile, RefusesWhatCannotApply) {
    const std::vector<std::pair<Arguments, std::string>> mistakes{
        {{"--connect", tmux.folder() / "socket"}, "a FILE or --connect"},
        {{"--comm", "shop"}, "--comm cannot go with a saved snapshot"},
        {{"--exact"}, "--exact cannot go with"},
        {{"-n", "0"}, "-n is 0"},
        {{"--interval", "1ms"}, "100ms or more"},
        {{"--skip-frames", "("}, "--skip-frames"}};
    for (auto [words, complaint] : mistakes) {
        words.insert(words.begin(), {heaptap_path(), "top", file});
        const Outcome outcome = run(words);
        EXPECT_EQ(outcome.status, 2) << complaint;
        EXPECT_THAT(outcome.err, HasSubstr(complaint));
    }
}

}  // namespace
}  // namespace heaptap::test
