#include <algorithm>
#include <random>

#include "cli/top/batch.h"
#include "session.h"

namespace heaptap::top {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Layout, ListsProcessesIn80Columns) {
    const std::string text = Session(host_snapshot()).text();
    EXPECT_THAT(text, ContainsRegex("PID +RSS▼ +MAX RSS TREND +LIVE +ALLOC/s STATE +COMMAND"));
    EXPECT_THAT(text, ContainsRegex("412 18.0 MiB 20.0 MiB ▁▁.* ~7.00 MiB ~7.00 MiB windowed +shop"));
    EXPECT_THAT(text, ContainsRegex("77 64.0 MiB 64.0 MiB +- +- watched +db"));
    EXPECT_THAT(text, ContainsRegex("900 +- +300 MiB +- +- OOM-killed cc1"));
    EXPECT_THAT(text, HasSubstr("Ended   cc1 (pid 900) OOM-killed  max RSS 300 MiB"));
}

TEST(Layout, AWideTerminalGetsMoreColumnsAndATallOneCharts) {
    Session session(host_snapshot(), {160, 45});
    EXPECT_THAT(session.text(), AllOf(HasSubstr("RSS GROWTH"), HasSubstr("HEAP GROWTH"), HasSubstr("HEAP PEAK")));
    session.type("j\n");
    EXPECT_THAT(session.text(), AllOf(HasSubstr("FATE UNKNOWN"), HasSubstr("~1.00 MiB to ~14.0 MiB")));
}

TEST(Layout, EstimatesCoverageOverheadAndLossesAreAlwaysInSight) {
    Snapshot snapshot = host_snapshot();
    snapshot.processes[0].heap->lost_events = 1234;
    snapshot.processes[0].heap->caveats.incomplete = true;
    Session session(snapshot);
    for (const char key : std::string_view("j\n\n\n?xi")) {
        session.key(key);
        EXPECT_THAT(session.text(), AllOf(HasSubstr("~ sampled, windowed, incomplete"), HasSubstr("coverage 25%"),
                                          HasSubstr("overhead 1.8% of 2%"), HasSubstr("lost 1,234 events"),
                                          HasSubstr("only blocks allocated since")));
    }
}

TEST(Layout, TheCostOfAnEndedTraceDoesNotHideThatOfARunningOne) {
    Snapshot snapshot = host_snapshot();
    snapshot.processes[2].heap = Heap{.lost_events = 3, .overhead_ratio = 0.2};
    EXPECT_THAT(Session(snapshot).text(), AllOf(HasSubstr("most overhead 1.8% of 2%"), HasSubstr("lost 3 events")));
}

TEST(Layout, ExactFiguresCarryNoMark) {
    Session session(test::shop_snapshot());
    session.key(kEnter);
    EXPECT_THAT(session.text(), AllOf(HasSubstr("Trace   exact"), HasSubstr("7.00 MiB live"),
                                      Not(ContainsRegex("~[0-9+]")), Not(HasSubstr("only blocks"))));
}

TEST(Layout, WhatWasNotMeasuredIsNeverZero) {
    Snapshot snapshot = test::shop_snapshot();
    Process& shop = snapshot.processes[0];
    shop.rss_bytes = shop.max_rss_bytes = std::nullopt;
    for (Site& site : shop.heap->sites) site.bytes_at_peak = site.growth_bytes_per_second = std::nullopt;
    sum_sites(*shop.heap);
    Session session(snapshot, {200, 24});
    EXPECT_THAT(session.selected_row(), ContainsRegex("412 +unknown +unknown .* 7.00 MiB +unknown +unknown +unknown"));
    session.key(kEnter);
    EXPECT_THAT(session.text(), AllOf(HasSubstr("coverage unknown  overhead unknown"), Not(HasSubstr(" 0 B"))));
    EXPECT_THAT(session.selected_row(), ContainsRegex("unknown +4.00 MiB .* remember"));
}

TEST(Layout, SplitsTheChangeInRss) {
    Session session(host_snapshot(), {120, 24});
    session.type("j\n");
    EXPECT_THAT(session.text(), HasSubstr("+10.0 MiB of RSS:  live heap ~+7.00 MiB  other anonymous ~+2.00 MiB  "
                                          "files +1.00 MiB  shared 0 B"));
}

TEST(Layout, SaysWhyAStackEndsEarlyAndWhyThereIsNoHeap) {
    Snapshot snapshot = host_snapshot();
    snapshot.processes[0].heap->sites[2].stack_end = "no unwind data";
    snapshot.processes[1].untraced_reason = "it has no allocator";
    Session session(snapshot);
    session.key(kEnter);
    EXPECT_THAT(session.text(), HasSubstr("not traced: it has no allocator"));
    session.type("\x1bj\n\n");
    EXPECT_THAT(session.text(), HasSubstr("(stack cut short: no unwind data)"));
}

TEST(Layout, TheFirstScreenNamesTheProcessThatGrows) {
    const Model model = Session(test::server_snapshot(4)).model;
    for (const std::string& text : {Session(test::server_snapshot(4)).text(), batch_text(model, {})}) {
        EXPECT_THAT(text, AllOf(HasSubstr("Growing web (pid 102)  RSS +30.0 MiB"),
                                HasSubstr("Total   40.0 MiB with shared pages counted once")));
    }
    EXPECT_THAT(Session(test::server_snapshot(), {160, 24}).text(),
                ContainsRegex("102 +40.0 MiB +40.0 MiB +\\+30.0 MiB +10.0 MiB"));
}

TEST(Layout, ABlindSpotAndUntracedDescendantsStandAboveTheTables) {
    Snapshot snapshot = test::shop_snapshot();
    snapshot.processes[0].heap->blind_spots = {test::shared_zone()};
    snapshot.processes[0].untraced_descendants = {
        {.pid = Pid{9}, .comm = "worker", .rss_change_bytes = 9 * test::kMiB}};
    Session session(snapshot);
    const std::string processes = session.text();
    session.key(kEnter);
    for (const std::string& text : {processes, session.text(), batch_text(session.model, {})}) {
        EXPECT_THAT(text,
                    ContainsRegex("Shared memory grew by 30 MiB.*Trace with --pages.*pid 9.*--tree -p 412.*LIVE"));
    }
}

TEST(Layout, SaysThatNoCallerGrowsOnlyWhenItKnows) {
    Snapshot snapshot = test::server_snapshot();
    snapshot.processes.resize(1);
    const auto expect_everywhere = [&](const char* sentence) {
        Session session(snapshot);
        const std::string processes = session.text();
        session.key(kEnter);
        for (const std::string& text : {processes, session.text(), batch_text(session.model, {})}) {
            EXPECT_THAT(text, HasSubstr(sentence));
        }
    };
    expect_everywhere("No caller is growing");
    snapshot.processes[0].heap->traced_seconds = 3;
    expect_everywhere("too early");
    snapshot.processes[0].heap->caveats.incomplete = true;
    expect_everywhere("Cannot see");
}

TEST(Layout, AnOldHeapIsNotShownAsEmpty) {
    Snapshot snapshot = test::server_snapshot();
    snapshot.processes.resize(1);
    snapshot.processes[0].heap->sites.clear();
    sum_sites(*snapshot.processes[0].heap);
    Session session(snapshot);
    EXPECT_THAT(session.selected_row(), HasSubstr("none new"));
    session.key(kEnter);
    EXPECT_THAT(session.text(), AllOf(HasSubstr("50.0 MiB of RSS predates the trace"), Not(HasSubstr("0 B live"))));
}

TEST(Layout, HelpFitsTheSmallestUsualTerminal) {
    Session session(host_snapshot());
    session.key('?');
    EXPECT_THAT(session.text(), AllOf(HasSubstr("open: process"), HasSubstr("rest on evidence")));
}

TEST(AllocationRate, IsRecentWhileTracedAndTheAverageOtherwise) {
    Process process{.tracing = true, .heap = Heap{.traced_seconds = 20, .allocated_bytes = 1100}};
    process.timeline = {.interval_seconds = 5};
    for (const double rate : {100, 100, 5, 15})
        process.timeline->points.push_back({.allocated_bytes_per_second = rate});
    EXPECT_EQ(allocation_rate(process), 10);
    process.tracing = false;
    EXPECT_EQ(allocation_rate(process), 55);
}

Snapshot hostile_snapshot() {
    const std::string name = "数据\x1b]0;x\a\xc2\x9b\xff\n\te\u0301" + std::string(300, 'w');
    Snapshot snapshot = host_snapshot();
    for (Frame& frame : snapshot.frames) frame.function = frame.file = frame.module = name + *frame.function;
    for (Process& process : snapshot.processes) {
        process.comm = process.unit = name;
        process.untraced_reason = name;
        process.notes = {name};
        process.untraced_descendants = {{.comm = name, .rss_change_bytes = 9 * test::kMiB}};
        process.cmdline = {name, name};
    }
    snapshot.processes[0].heap->allocator = snapshot.processes[0].heap->sites[0].stack_end = name;
    snapshot.processes[0].heap->blind_spots = {{.cause = name, .explanation = name, .next_step = name}};
    snapshot.lost_events = {{name, 1}};
    return snapshot;
}

bool is_safe(std::string_view text, bool ascii) {
    const auto unsafe = [ascii](unsigned char byte) { return (byte < ' ' && byte != '\n') || (ascii && byte > '~'); };
    return std::ranges::none_of(text, unsafe) && text.find("\xc2\x9b") == std::string_view::npos;
}

TEST(Layout, FitsAnySizeAndStaysSafeWhateverIsPressed) {
    constexpr std::array<Key, 24> kKeys{kUp,  kDown, kDown, kEnter,    kEnter, kEnter, kEnter,     kEscape,
                                        kTab, kEnd,  kHome, kPageDown, '<',    '>',    'r',        '/',
                                        'e',  'i',   '?',   'p',       't',    L'数',  kBackspace, kRight};
    std::mt19937 random(1);
    for (int round = 0; round < 60; round++) {
        Session session(round % 10 == 0 ? Snapshot{} : hostile_snapshot());
        const bool ascii = round % 3 == 0;
        const ScopedLocale locale(ascii ? "C" : "C.UTF-8");
        session.model.progress = session.model.failure = round % 4 == 0 ? "\x1b[2J" : "";
        session.key(kDown);
        for (int step = 0; step < 25; step++) {
            const bool tiny = random() % 2 == 0;
            session.size = {static_cast<int>(random() % (tiny ? 14 : 200)),
                            static_cast<int>(random() % (tiny ? 14 : 60))};
            press(kKeys.at(random() % kKeys.size()), session.model, session.view);
            const Screen screen = session.draw();
            ASSERT_EQ(screen.lines.size(), session.size.height);
            for (const Line& line : screen.lines) {
                ASSERT_LE(line.width(), session.size.width);
                ASSERT_TRUE(is_safe(line.text(), ascii)) << line.text();
            }
        }
        ASSERT_TRUE(is_safe(batch_text(session.model, {}), ascii));
    }
}

TEST(Batch, PrintsEveryProcessAndTheTopCallers) {
    const std::string text = batch_text(Session(host_snapshot()).model, {.skip_frames = {"^remember$"}});
    EXPECT_THAT(text, ContainsRegex("77 +64.0 MiB .* watched +db\n +412 .* windowed +shop --port 80\n +900 "));
    EXPECT_THAT(text, ContainsRegex(R"(Growing callers.  ~\+2.00 KiB/s +100% +parse  shop.cpp:10)"));
    EXPECT_THAT(text, ContainsRegex("Top callers by live bytes\n  ~3.00 MiB [^\n]* serve  shop.cpp:30"));
    EXPECT_THAT(text, AllOf(HasSubstr("coverage 25%"), HasSubstr("new pages touched"), Not(HasSubstr(" \n"))));
}

}  // namespace
}  // namespace heaptap::top
