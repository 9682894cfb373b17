// How the page is worked, and how it looks.
#include "chromium_test.h"

namespace heaptap::test {
namespace {

using testing::StartsWith;

/// The lowest contrast, as WCAG defines it, of any text on its background, and of the flame graph's ink on a frame.
constexpr const char* kLowestContrast = R"js((() => {
    const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
    const linear = (value) => value <= 10 ? value / 3294 : ((value / 255 + 0.055) / 1.055) ** 2.4;
    const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
    const contrast = (a, b) => Math.max(light(a) / light(b), light(b) / light(a));
    const behind = (node) => {
        const colour = channels(getComputedStyle(node).backgroundColor);
        return colour[3] === 0 ? behind(node.parentElement) : colour;
    };
    const hasText = (node) => [...node.childNodes].some((child) => child.nodeValue?.trim());
    const ratios = [...document.querySelectorAll('body *')].filter((node) => node.checkVisibility() && hasText(node))
        .map((node) => getComputedStyle(node).opacity < 1 ? 0 :
            contrast(channels(getComputedStyle(node).color), behind(node)));
    const flame = document.getElementById('flame');
    const copy = new OffscreenCanvas(2, flame.height).getContext('2d');
    copy.drawImage(flame, 0, 0);
    const pixels = copy.getImageData(1, 0, 1, flame.height).data;
    for (let y = 2; y < flame.height; y += 22) {
        const pixel = pixels.slice(4 * y, 4 * y + 4);
        ratios.push(pixel[3] < 255 ? 0 : contrast([0x1b, 0x22, 0x30], pixel));
    }
    return Math.min(...ratios);
})())js";

class HtmlControls : public ChromiumTest {
  protected:
    /// Whether the left edge of the flame graph has the colour of a match at that height.
    bool is_marked(int y) {
        return page.evaluate(fmt::format(R"((() => {{
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(document.getElementById('flame'), -2, -{});
            return copy.getImageData(0, 0, 1, 1).data.join();
        }})())",
                                         y)) == "247,212,62,255";
    }

    void press(std::initializer_list<const char*> keys) {
        for (const char* key : keys) page.press(key);
    }

    void tab_to(const std::string& id) {
        for (int presses = 0; presses < 20 && page.focused() != id; presses++) page.press("Tab");
        ASSERT_EQ(page.focused(), id);
    }
};

TEST_F(HtmlControls, ZoomsSearchesAndKeepsTheViewInTheURL) {
    open(shop_snapshot());
    EXPECT_THAT(page.text("#cards"), ContainsRegex("Live heap\n7.00 MiB.*Heap peak\n14.0 MiB"));
    EXPECT_THAT(page.text("#callers"), ContainsRegex("^4.00 MiB.*57%.*remember.*shop.cpp:20\n.*parse.*no stack"));
    int position = 5;
    for (const char* total : {"~5.00 MiB", "+2.00 KiB/s", "14.0 MiB", "14.0 MiB", "7.00 MiB"}) {
        choose_view(position--);
        EXPECT_THAT(page.text("#focus"), StartsWith(std::string(total) + " in all"));
    }
    page.hover("#flame", 5, row(3));
    EXPECT_EQ(page.text("#tooltip"), "remember\n3.00 MiB, 43% of the total\nshop.cpp:20");
    page.click("#flame", 5, row(2));
    EXPECT_EQ(page.text("#focus"), "Zoomed to serve: 5.00 MiB, 71% of the total");
    page.click("#flame", 1100, row(3));  // only there once `serve` fills the width
    choose_view(2);
    EXPECT_EQ(page.text("#focus"), "Zoomed to parse: 4.00 MiB, 29% of the total");
    choose_view(5);
    EXPECT_THAT(page.text("#focus"), StartsWith("serve has none of this figure. Zoomed to main"));
    page.back();
    page.press("/");
    page.type("PAR");
    page.type("SE");
    const std::string link = page.evaluate("location.href");
    page.hover("#flame", 5, row(3));
    EXPECT_TRUE(shows("tooltip"));
    page.back();
    EXPECT_FALSE(shows("tooltip"));
    EXPECT_EQ(page.evaluate("search.value"), "");
    EXPECT_EQ(view(), "Allocated");
    page.visit(link);
    EXPECT_EQ(page.text("#focus"), "Zoomed to parse: 4.00 MiB, 29% of the total");
    EXPECT_EQ(page.text("#matches"), "4.00 MiB matches, 29%");
    EXPECT_TRUE(is_marked(row(3)));
    EXPECT_FALSE(is_marked(row(2)));

    // A wrapper is not drawn from the caller, so its caller is underlined.
    page.press("Escape");
    page.click("#directions :last-child");
    page.press("/");
    page.type("strdup");
    EXPECT_EQ(page.text("#matches"), "6.00 MiB matches, 43%; underlined frames hide some");
    EXPECT_TRUE(is_marked(row(1) + 8));
    EXPECT_FALSE(is_marked(row(3) + 8));

    // `remember` is also further out in another caller's stack, which must not count.
    Snapshot snapshot = shop_snapshot();
    std::vector<std::string> deep{"leaf", "remember"};
    for (int level = 0; level < 12; level++) deep.push_back(fmt::format("level{}", level));
    add_site(snapshot, deep, 40 * kMiB);
    open(snapshot);
    page.click("#callers tr:nth-child(2)");
    EXPECT_THAT(page.text("#callers tr:nth-child(2)"), ContainsRegex("^4.00 MiB.*8.5%"));
    EXPECT_EQ(page.text("#focus"), "Zoomed to remember: 4.00 MiB, 8.5% of the total");
    EXPECT_EQ(page.text("#stack-title"), "75% of it from this stack");
    page.back();
    page.click("#flame", 5, row(14));
    page.evaluate("addEventListener('copy', () => window.copied = getSelection().toString())");
    page.click("#copy");
    std::string whole;
    for (std::size_t at = 0; at < deep.size(); at++) whole += fmt::format("\n{}  shop.cpp:{}0", deep[at], at + 1);
    EXPECT_EQ(page.evaluate("copied"), whole.substr(1));

    open(server_snapshot());
    tab_to("processes");
    page.press("ArrowDown");
    page.leave();
    page.back();
    EXPECT_EQ(page.text("#title"), "web (pid 103)");
    EXPECT_THAT(page.text("#processes :checked"), StartsWith("web (pid 103)"));
    page.back();
    EXPECT_EQ(page.text("#title"), "web (pid 102)");
    EXPECT_THAT(page.text("#processes :checked"), StartsWith("web (pid 102)"));
}

TEST_F(HtmlControls, WorksByKeyboardInANarrowWindowAndInTheDark) {
    open(shop_snapshot());
    tab_to("series");
    page.press("Enter");
    EXPECT_EQ(page.evaluate("document.activeElement.ariaPressed"), "false");
    tab_to("timeline");
    press({"Home", "ArrowRight"});
    EXPECT_THAT(page.text("#tooltip"),
                StartsWith("Highest in the 1 s from 2026-03-01 12:00:01.000 UTC\nLive heap: 14.0 MiB\nRSS: 20.0 MiB"));
    page.press("End");
    EXPECT_EQ(page.text("#tooltip"), "At the end\nLive heap: 7.00 MiB\nRSS: 18.0 MiB");
    EXPECT_THAT(page.text("#cards"), ContainsRegex("Live heap\n7.00 MiB.*RSS\n18.0 MiB"));
    tab_to("flame");
    EXPECT_FALSE(shows("tooltip"));
    press({"ArrowDown", "ArrowDown", "ArrowRight", "ArrowUp", "ArrowDown", "ArrowDown", "ArrowRight"});
    EXPECT_THAT(page.text("#tooltip"), StartsWith("parse\n2.00 MiB"));
    page.press("Enter");
    EXPECT_THAT(page.text("#focus"), StartsWith("Zoomed to parse"));
    press({"ArrowUp", "Escape"});
    EXPECT_THAT(page.text("#focus"), HasSubstr("in all"));
    EXPECT_FALSE(shows("tooltip"));
    tab_to("callers");
    press({"Tab", "Enter"});
    EXPECT_THAT(page.text("#focus"), StartsWith("Zoomed to parse"));
    tab_to("callers");
    press({"Tab", "Tab", "Tab"});
    EXPECT_NE(page.focused(), "callers");

    const auto expect_readable = [&] {
        for (const int width : {600, 360}) {
            page.resize(width);
            EXPECT_GT(page.evaluate("document.querySelector('#callers .name').clientWidth"), width * 3 / 4);
            EXPECT_LE(page.evaluate("document.documentElement.scrollWidth"), width);
        }
        for (const bool dark : {true, false}) {
            page.use_dark_mode(dark);
            EXPECT_GE(page.evaluate(kLowestContrast), 4.5) << "dark: " << dark;
        }
    };
    page.press("/");
    page.type("serve");
    expect_readable();
    open(load_snapshot(source_path("tests/samples/findings.json")));
    expect_readable();
}

}  // namespace
}  // namespace heaptap::test
