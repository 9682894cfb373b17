#include <fmt/core.h>

#include "base/units.h"
#include "browser.h"
#include "report_test.h"

namespace heaptap::test {
namespace {

class ChromiumTest : public ReportTest {
  protected:
    Browser& open(const Snapshot& snapshot) {
        save("page.json", snapshot);
        report({"page.json", "--format", "html", "-o", "page.html"});
        return browser_.emplace(folder / "page.html");
    }

    void TearDown() override {
        if (!browser_) return;
        EXPECT_THAT(browser_->disturbances(), testing::IsEmpty());
    }

    /// The middle of a row of the flame graph. The largest frame of a row is at its left.
    static int row(int number) { return 22 * number + 11; }

    void choose_view(int position) { browser_->click(fmt::format("#views :nth-child({})", position)); }

  private:
    std::optional<Browser> browser_;
};

TEST_F(ChromiumTest, ShowsTheFindingsOfACensusAndWhatEachRootRetains) {
    Browser& page = open(load_snapshot(source_path("tests/samples/findings.json")));
    EXPECT_THAT(page.text("#cards"), ContainsRegex("Heap in use\n230 MiB.*Lost\n2.86 MiB"));
    EXPECT_THAT(page.text("#findings"), ContainsRegex("^227 MiB.*responses_by_url holds.*malloc_trim"));
    page.click("#flame", 5, row(1));
    EXPECT_THAT(page.text("#focus"), HasSubstr("Zoomed to responses_by_url: 227 MiB"));
}

TEST_F(ChromiumTest, ZoomsSearchesAndSwitchesFigures) {
    Browser& page = open(shop_snapshot());
    EXPECT_THAT(page.text("#cards"), ContainsRegex("Live heap\n7.00 MiB.*Heap peak\n14.0 MiB"));
    EXPECT_THAT(page.text("#focus"), HasSubstr("7.00 MiB in all"));
    EXPECT_THAT(page.text("#callers"), ContainsRegex("^4.00 MiB.*57%.remember.shop.cpp:20\n.*parse.*no stack"));

    page.hover("#flame", 5, row(3));
    EXPECT_EQ(page.text("#tooltip"), "remember\n3.00 MiB, 43% of the total\nshop.cpp:20");
    page.click("#flame", 5, row(2));
    EXPECT_EQ(page.text("#focus"), "Zoomed to serve: 5.00 MiB, 71% of the total");
    page.click("#flame", 1100, row(3));  // only there once `serve` fills the width
    EXPECT_THAT(page.text("#focus"), HasSubstr("Zoomed to parse"));
    page.click("#reset");
    EXPECT_THAT(page.text("#focus"), HasSubstr("in all"));

    const std::string picture = "document.getElementById('flame').toDataURL()";
    const auto unmarked = page.evaluate(picture);
    page.press("/");
    page.type("REMEM");
    EXPECT_EQ(page.text("#matches"), "4.00 MiB matches, 57%");
    EXPECT_FALSE(page.evaluate(picture) == unmarked);
    page.press("Escape");
    EXPECT_EQ(page.text("#matches"), "");

    int position = 2;
    for (const char* total : {"14.0 MiB in all", "14.0 MiB in all", "+2.00 KiB/s in all", "~5.00 MiB in all"}) {
        choose_view(position++);
        EXPECT_THAT(page.text("#focus"), HasSubstr(total));
    }
    page.click("#directions :last-child");
    page.click("#flame", 5, row(1));
    EXPECT_THAT(page.text("#focus"), HasSubstr("Zoomed to fill"));
    page.hover("#timeline", 600, 50);
    EXPECT_THAT(page.text("#tooltip"), HasSubstr("12:00:01.000 UTC\nLive heap: 14.0 MiB\nRSS: 20.0 MiB"));
}

TEST_F(ChromiumTest, MarksEstimatesAndWhatIsUnknown) {
    Snapshot snapshot = estimated_shop_snapshot();
    snapshot.processes.push_back({.pid = Pid{7}, .comm = "go", .untraced_reason = "no allocator"});
    Browser& page = open(snapshot);
    EXPECT_THAT(page.text("#focus"), HasSubstr("~7.00 MiB +/-6.9% in all"));
    EXPECT_THAT(page.text("#remarks"), HasSubstr("only blocks allocated since"));
    EXPECT_THAT(page.text("#rss-panel"), HasSubstr("traced live heap\n~+7.00 MiB"));
    choose_view(3);
    EXPECT_THAT(page.text("#focus"), HasSubstr("unknown, as"));

    page.evaluate("processes.selectedIndex = 1; processes.dispatchEvent(new Event('change'))");
    EXPECT_THAT(
        page.text("main"),
        testing::EndsWith("go (pid 7)\nrunning\ngo\nRSS\nunknown\nmax unknown\nHeap not traced: no allocator."));
}

TEST_F(ChromiumTest, OpensOnTheProcessThatGrowsAndWhatCannotBeSeen) {
    Snapshot snapshot = server_snapshot(4);
    snapshot.processes[2].heap->blind_spots = {shared_zone()};
    snapshot.processes[2].heap->rounding_bytes = 10;
    Browser& page = open(snapshot);
    EXPECT_EQ(page.text("#title"), "web (pid 102)");
    EXPECT_EQ(page.text("#warnings"),
              "Cannot see: web (pid 102): Shared memory grew by 30 MiB.\nNext: Trace with --pages.");
    EXPECT_THAT(page.text("#before"), HasSubstr("10.0 MiB of RSS predates the trace"));
    EXPECT_THAT(page.text("#cards"), HasSubstr("Rounding\n+10 B"));
    choose_view(4);
    EXPECT_THAT(page.text("#focus"), HasSubstr("Cannot see which caller grows"));

    page.click("#overviews tbody tr:nth-child(2)");
    EXPECT_EQ(page.text("#title"), "web (pid 103)");
    EXPECT_EQ(page.text("#focus"), "No caller is growing.");
    EXPECT_THAT(page.text("#warnings"), HasSubstr("pid 102"));
}

TEST_F(ChromiumTest, OpensOnThePeakOfAProgramThatFreedEverything) {
    Snapshot snapshot;
    add_process(snapshot, 7, "sort").state = ProcessState::Exited;
    add_site(snapshot, {"read_lines"}, kMiB).live_bytes = 0;
    sum_sites(*snapshot.processes[0].heap);
    EXPECT_THAT(open(snapshot).text("#focus"), HasSubstr("2.00 MiB in all"));
}

TEST_F(ChromiumTest, ANameLikeAScriptTagStaysText) {
    const std::string name = "</script><script>console.log(1)</script><img src=x><!--{{data}}";
    Snapshot snapshot;
    add_process(snapshot, 7, name).notes = {name};
    add_site(snapshot, {name}, kMiB);
    snapshot.processes[0].heap->blind_spots = {{.cause = name, .explanation = name, .next_step = name}};
    Browser& page = open(snapshot);
    page.click("#flame", 5, row(1));
    page.hover("#flame", 9, row(1));
    for (const char* selector : {"#title", "#warnings", "#remarks", "#callers", "#tooltip"})
        EXPECT_THAT(page.text(selector), HasSubstr(name));
    EXPECT_EQ(page.evaluate("document.querySelectorAll('script, img').length"), 2);
}

TEST_F(ChromiumTest, WorksWith100000Sites) {
    const Snapshot snapshot = large_snapshot(100'000);
    Browser& page = open(snapshot);
    EXPECT_THAT(page.text("#focus"), HasSubstr(format_bytes(snapshot.processes[0].heap->live_bytes) + " in all"));
    page.click("#flame", 5, row(3));
    EXPECT_THAT(page.text("#focus"), HasSubstr("Zoomed to shop::Layer"));
    page.click("#search");
    page.type("Part9999::");
    EXPECT_THAT(page.text("#matches"), HasSubstr("KiB matches, <0.1%"));
}

}  // namespace
}  // namespace heaptap::test
