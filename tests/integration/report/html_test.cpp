// What the page says.
#include <sstream>

#include "base/units.h"
#include "chromium_test.h"

namespace heaptap::test {
namespace {

using testing::StartsWith;

class HtmlContents : public ChromiumTest {
  protected:
    static Snapshot explained() { return load_snapshot(source_path("tests/samples/findings.json")); }

    /// Every line of the open snapshot's text report is on the page, apart from its numbering and its layout.
    void expect_the_words_of_the_text() {
        const auto squeezed = [](std::string text) {
            std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
            return text;
        };
        const std::string shown = squeezed(page.evaluate("document.querySelector('main').textContent"));
        std::istringstream lines(report({"page.json", "--top", "20"}));
        for (std::string line; std::getline(lines, line);) {
            if (line.starts_with("shop (pid 700), ")) continue;  // the page has badges for this heading
            line = squeezed(line.starts_with("Note") ? line.substr(4) : line);
            if (line.find('.') == 1) line.erase(0, 2);
            EXPECT_THAT(shown, HasSubstr(line));
        }
    }
};

TEST_F(HtmlContents, OpensOnTheVerdictAndLeadsFromAFindingToItsStackAndHolder) {
    Snapshot snapshot = explained();
    open(snapshot);
    EXPECT_THAT(page.text("main"), StartsWith("Growing\nshop (pid 700) is growing: +1.09 MiB/s over 30 s"));
    EXPECT_THAT(page.text("#findings"),
                ContainsRegex("^227 MiB\n.1.09 MiB/s.*responses_by_url holds.*cache.cpp:18.*high"));
    EXPECT_EQ(page.text("#reason"), "It gained 1.09 MiB/s over 30 s.");
    EXPECT_THAT(page.text("#resident"), StartsWith("in use 76%\nfree but resident 20%"));
    EXPECT_THAT(page.text("#cards"), ContainsRegex("Heap in use\n230 MiB.*Lost\n2.86 MiB"));
    EXPECT_EQ(view(), "Findings");
    expect_the_words_of_the_text();
    page.click("#findings li:nth-child(2) summary");
    EXPECT_THAT(page.text("#findings"), HasSubstr("Try: malloc_trim(0)"));

    page.click("#findings .links :last-child");
    EXPECT_EQ(view(), "Retained");
    EXPECT_THAT(page.text("#focus"), StartsWith("Zoomed to responses_by_url: 227 MiB"));
    page.click("#findings .links :first-child");
    EXPECT_EQ(page.focused(), "flame");
    EXPECT_THAT(page.text("#focus"), HasSubstr("227 MiB"));
    EXPECT_EQ(page.text("#stack"),
              "[held: responses_by_url > shop::Response]\ncache_response  cache.cpp:18\nmain  main.cpp:40");

    Snapshot traced = snapshot;
    traced.processes[0].heap = Heap{.allocator = "glibc"};
    traced.processes[0].rss_change = {.total_bytes = kMiB};
    open(traced);
    EXPECT_FALSE(shows("before"));  // which would call the findings unexplained

    // A service has one verdict, and a finding leads to the process that has it.
    snapshot.processes.push_back(snapshot.processes[0]);
    Process& worker = snapshot.processes[1];
    worker.pid = Pid{701};
    worker.findings[0].held_by = {"sessions"};
    worker.findings[0].growth_bytes_per_second = 1024;
    open(snapshot);
    EXPECT_THAT(page.text("#headline"), StartsWith("shop (2 processes) is growing"));
    EXPECT_EQ(page.text("#title"), "shop (pid 700)");
    expect_the_words_of_the_text();
    EXPECT_EQ(page.text("#findings li:nth-child(2) .links"), "Show stack");  // its holder is not in the tree
    page.click("#findings li:nth-child(2) .links button");
    EXPECT_EQ(page.text("#title"), "shop (pid 701)");
    EXPECT_THAT(page.text("#stack"), StartsWith("[held: sessions"));

    snapshot = explained();
    Process& shop = snapshot.processes[0];
    shop.findings[0].growth_bytes_per_second.reset();
    shop.findings[0].stack.reset();
    snapshot.verdict = shop.verdict = GrowthVerdict::Undecided;
    shop.verdict_reason = "It is too early to tell.";
    open(snapshot);
    EXPECT_THAT(page.text("main"), StartsWith("Undecided\nshop (pid 700): undecided. It is too early to tell.\n"));
    expect_the_words_of_the_text();

    snapshot.verdict = shop.verdict = std::nullopt;
    shop.verdict_reason.reset();
    open(snapshot);
    EXPECT_THAT(page.text("main"), StartsWith("Census\nWhat shop (pid 700) holds"));
    EXPECT_EQ(view(), "Retained");
    expect_the_words_of_the_text();
}

TEST_F(HtmlContents, OpensOnWhatTheTextListsFirstAndMakesItsRemarks) {
    Snapshot snapshot = estimated_shop_snapshot();
    Site& falling = add_site(snapshot, {"parse", "load"}, kMiB);
    falling.growth_bytes_per_second = -512;
    falling.bytes_at_peak.reset();
    Site& rising = snapshot.processes[0].heap->sites[2];
    rising.stack.pop_back();
    rising.stack_end = "depth";
    snapshot.processes.push_back({.pid = Pid{7}, .comm = "go", .untraced_reason = "no allocator"});
    open(snapshot);
    EXPECT_EQ(view(), "Growth");
    const std::string text = report({"page.json"});
    for (const char* words : {"~+1.50 KiB/s", "stack cut short: depth", "a further ~1.00 MiB of unknown fate"}) {
        EXPECT_THAT(text, HasSubstr(words));
        EXPECT_THAT(page.text("#callers"), HasSubstr(words));
    }
    page.click("#callers tr");
    EXPECT_EQ(page.text("#focus"),
              "Zoomed to parse: ~+1.50 KiB/s net; the graph draws only the stacks that rise, ~+2.00 KiB/s");
    EXPECT_THAT(page.text("#stack-caveats"), HasSubstr("stack cut short: depth"));
    page.click("#reset");
    choose_view(1);
    EXPECT_THAT(page.text("#focus"), HasSubstr("~8.00 MiB +/-6.1% in all"));
    EXPECT_THAT(page.text("#remarks"), HasSubstr("only blocks allocated since"));
    EXPECT_THAT(page.text("#rss-panel"), HasSubstr("traced live heap\n~+7.00 MiB"));
    choose_view(3);
    EXPECT_THAT(page.text("#focus"), HasSubstr("unknown, as"));
    page.click("#overviews tbody tr:nth-child(2)");
    EXPECT_THAT(
        page.text("main"),
        testing::EndsWith("go (pid 7)\nrunning\ngo\nRSS\nunknown\nmax unknown\nHeap not traced: no allocator."));

    snapshot = server_snapshot(4);
    snapshot.processes[2].heap->blind_spots = {shared_zone()};
    snapshot.processes[2].heap->rounding_bytes = 10;
    open(snapshot);
    EXPECT_EQ(page.text("#title"), "web (pid 102)");
    EXPECT_THAT(page.text("#warnings"),
                ContainsRegex("^Cannot see: web .pid 102.: Shared memory grew by 30 MiB.\nNext: .*Trace with --pages"));
    EXPECT_THAT(page.text("#before"), HasSubstr("10.0 MiB of RSS predates the trace"));
    EXPECT_THAT(page.text("#cards"), HasSubstr("Rounding\n+10 B"));
    EXPECT_THAT(page.text("#remarks"), StartsWith("Cannot see which caller grows"));
    choose_view(4);
    page.click("#overviews tbody tr:nth-child(2)");
    EXPECT_EQ(page.text("#title"), "web (pid 103)");
    EXPECT_EQ(page.text("#focus"), "No caller is growing.");
    EXPECT_THAT(page.text("#warnings"), HasSubstr("pid 102"));

    snapshot = {};
    add_process(snapshot, 7, "sort").state = ProcessState::Exited;
    add_site(snapshot, {"read_lines"}, kMiB).live_bytes = 0;
    sum_sites(*snapshot.processes[0].heap);
    open(snapshot);
    EXPECT_EQ(view(), "At peak");
    EXPECT_THAT(page.text("#focus"), HasSubstr("2.00 MiB in all"));
}

TEST_F(HtmlContents, StandsUpToHostileNamesAndURLsAndTo100000Sites) {
    const std::string name = "</script><script>console.log(1)</script><img src=x><!--{{data}}";
    Snapshot snapshot;
    Process& process = add_process(snapshot, 7, name);
    process.notes = {name};
    process.heap->blind_spots = {{.cause = name, .explanation = name, .next_step = name}};
    snapshot.verdict = process.verdict = GrowthVerdict::Growing;
    process.verdict_reason = name;
    process.findings = {{.bytes = kMiB,
                         .held_by = {{name}},
                         .stack = add_site(snapshot, {name}, kMiB).stack,
                         .summary = name,
                         .advice = {name}}};
    open(snapshot);
    page.click("#flame", 5, row(1));
    page.hover("#flame", 9, row(1));
    for (const char* id : {"#headline", "#findings", "#facts", "#title", "#warnings", "#callers", "#stack", "#tooltip"})
        EXPECT_THAT(page.text(id), HasSubstr(name)) << id;
    EXPECT_EQ(page.evaluate("document.querySelectorAll('script, img').length"), 2);
    page.visit("file://" + folder / "page1.html#process=9&view=constructor&zoom=x.-1&search=%3Cimg+src%3Dx%3E");
    EXPECT_EQ(page.text("#matches"), "1.00 MiB matches, 100%");

    snapshot = large_snapshot(100'000);
    open(snapshot);
    EXPECT_THAT(page.text("#focus"), HasSubstr(format_bytes(snapshot.processes[0].heap->live_bytes) + " in all"));
    page.click("#flame", 5, row(3));
    EXPECT_THAT(page.text("#focus"), HasSubstr("Zoomed to shop::Layer"));
    page.click("#search");
    page.type("Part9999::");
    EXPECT_THAT(page.text("#matches"), HasSubstr("KiB matches, <0.1%; underlined frames hide some"));
}

}  // namespace
}  // namespace heaptap::test
