#include <algorithm>

#include "session.h"

namespace heaptap::top {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Verb = Action::Verb;

TEST(View, DrillsDownToTheLineAndComesBack) {
    Session session(host_snapshot());
    session.type("j\n");
    EXPECT_THAT(session.selected_row(), ContainsRegex(R"(~\+2.00 KiB/s .* parse  shop.cpp:10)"));
    session.type("j\n");
    EXPECT_THAT(session.selected_row(), HasSubstr("shop.cpp:20 ← serve:30 ← main:40"));
    EXPECT_THAT(session.text(), HasSubstr("  in strdup  shop.cpp:10\n  at remember  shop.cpp:20\n  by serve"));
    session.type("\nj");
    EXPECT_THAT(session.text(), HasSubstr("Source  /src/shop.cpp:20"));
    session.type("\x1b\x1b");
    EXPECT_THAT(session.selected_row(), HasSubstr("remember"));
    session.key(kLeft);
    EXPECT_THAT(session.selected_row(), HasSubstr("shop --port"));
}

TEST(View, SortsByEveryColumnAndShowsTheOneItSortsBy) {
    Session session(host_snapshot());
    const std::vector<std::pair<std::string, std::string>> first_by_column{
        {"MAX RSS▼", "cc1"},    {"CHANGE▼", "shop"}, {"PSS▼", "cc1"},          {"TREND▼", "cc1"},
        {"RSS GROWTH▼", "cc1"}, {"LIVE▼", "shop"},   {"HEAP GROWTH▼", "shop"}, {"HEAP PEAK▼", "cc1"},
        {"ALLOC/s▼", "shop"},   {"STATE▲", "cc1"},   {"COMMAND▲", "cc1"},      {"PID▲", "db"},
        {" RSS▼", "db"}};
    for (const auto& [heading, first] : first_by_column) {
        session.key('>');
        EXPECT_THAT(session.text(), HasSubstr(heading));
        EXPECT_THAT(session.selected_row(), HasSubstr(first)) << heading;
    }
}

TEST(View, RowsWithoutAFigureStayLastWhenReversed) {
    Session session(host_snapshot());
    session.key('r');
    EXPECT_THAT(session.selected_row(), HasSubstr("shop"));
    session.key(kEnd);
    EXPECT_THAT(session.selected_row(), HasSubstr("cc1"));
}

TEST(View, FiltersAsTheUserTypes) {
    Session session(host_snapshot());
    session.type("/PORT 8");
    EXPECT_THAT(session.selected_row(), HasSubstr("shop"));
    EXPECT_THAT(session.text(), Not(HasSubstr("watched")));
    EXPECT_EQ(session.key('q'), std::nullopt);
    session.key(L'é');
    EXPECT_THAT(session.text(), HasSubstr("Nothing matches the filter."));
    session.type("\x7f\x7f\n");
    EXPECT_THAT(session.text(), HasSubstr("Filter: PORT 8  Esc clears it"));
    session.type("\n/remem\n\n/load\n");
    EXPECT_THAT(session.selected_row(), HasSubstr("← load:20"));
    session.type("\x1b");
    EXPECT_THAT(session.text(), HasSubstr("← serve:30"));
}

TEST(SearchTexts, MatchWithinOneTextOfOneItemInEitherCase) {
    SearchTexts texts;
    texts.add({"Shop::Load", "shop.cpp"});
    texts.add({"", "libc.so.6"});
    EXPECT_TRUE(texts.contains(0, "p::l"));
    EXPECT_TRUE(texts.contains(1, "libc"));
    EXPECT_FALSE(texts.contains(0, "loadshop"));
    EXPECT_FALSE(texts.contains(0, "libc"));
    EXPECT_FALSE(texts.contains(1, "cpp"));
}

TEST(View, SelectionSticksToItsProcess) {
    Snapshot snapshot = host_snapshot();
    Session session(snapshot);
    session.key(kDown);
    snapshot.processes[0].rss_bytes = 500 * test::kMiB;
    std::ranges::reverse(snapshot.processes);
    session.refresh(snapshot);
    EXPECT_THAT(session.selected_row(), ContainsRegex("412 +500 MiB"));
    snapshot.processes.pop_back();
    session.refresh(snapshot);
    EXPECT_THAT(session.selected_row(), HasSubstr("db"));
}

TEST(View, SelectionSticksToItsStackWhenFramesAreRenumbered) {
    Snapshot snapshot = host_snapshot();
    Session session(snapshot);
    session.type("j\nj\nj");
    std::ranges::reverse(snapshot.frames);
    Process& shop = snapshot.processes[0];
    shop.pages.reset();
    shop.heap->sites[1].live_bytes = 9 * test::kMiB;
    std::ranges::reverse(shop.heap->sites);
    for (Site& site : shop.heap->sites) {
        for (FrameId& id : site.stack) id = static_cast<FrameId>(snapshot.frames.size() - 1 - raw(id));
    }
    session.refresh(snapshot);
    EXPECT_THAT(session.selected_row(), ContainsRegex("9.00 MiB .* load:20"));
}

TEST(View, WalksEveryRowInOrderEvenIfSomeReadAlike) {
    Snapshot snapshot = test::large_snapshot(10);
    std::vector<Site>& sites = snapshot.processes[0].heap->sites;
    sites.resize(60, sites.back());
    Session session(snapshot);
    session.type("\n\n");
    for (std::size_t position = 0; position < sites.size(); position++) {
        ASSERT_EQ(session.draw().viewport.selected, position);
        ASSERT_NE(session.selected_row(), "");
        session.key(kDown);
    }
    EXPECT_THAT(session.text(), HasSubstr("60/60"));
}

TEST(View, OnlyEnterOnAWatchedProcessStartsATrace) {
    Snapshot snapshot = host_snapshot();
    Session session(snapshot);
    EXPECT_EQ(session.key(kRight), std::nullopt);
    EXPECT_EQ(session.key(kEnter), (Action{Verb::StartTrace, Pid{77}}));
    session.type("\x1bj");
    EXPECT_EQ(session.key(kEnter), std::nullopt);
    EXPECT_EQ(session.key('t'), (Action{Verb::StopTrace, Pid{412}}));

    snapshot.processes[0].tracing = false;
    session.refresh(snapshot);
    session.key(kEscape);
    EXPECT_THAT(session.selected_row(), HasSubstr("stopped"));
    EXPECT_EQ(session.key(kEnter), std::nullopt);
    EXPECT_EQ(session.key('t'), (Action{Verb::StartTrace, Pid{412}}));
}

TEST(View, TracesNeitherAnEndedProcessNorAFile) {
    Session session(host_snapshot());
    session.key('e');
    EXPECT_EQ(session.key('t'), std::nullopt);
    EXPECT_THAT(session.text(), HasSubstr("This process has ended."));
    session.model.live = false;
    session.key('e');
    EXPECT_EQ(session.key(kEnter), std::nullopt);
    EXPECT_EQ(session.key('t'), std::nullopt);
    EXPECT_THAT(session.text(), HasSubstr("A saved snapshot cannot be traced."));
}

TEST(View, ShowsPageFaultCallers) {
    Snapshot snapshot = host_snapshot();
    Session session(snapshot);
    session.type("j\n\t");
    EXPECT_THAT(session.selected_row(), ContainsRegex("~5.00 MiB +100% .* fill  shop.cpp:20"));
    session.key(kTab);
    snapshot.processes[0].heap.reset();
    session.refresh(snapshot);
    EXPECT_THAT(session.selected_row(), HasSubstr("fill"));
}

}  // namespace
}  // namespace heaptap::top
