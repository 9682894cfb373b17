#include "cli/top/charts.h"
#include "session.h"

namespace heaptap::top {
namespace {

std::vector<std::string> texts(const Lines& lines) {
    std::vector<std::string> result;
    for (const Line& line : lines) result.push_back(line.text());
    return result;
}

TEST(Line, CountsCellsAndNeverSplitsAWideCharacter) {
    const ScopedLocale locale("C.UTF-8");
    EXPECT_EQ(Line("数据库").width(), 6);
    EXPECT_EQ(Line("e\u0301").width(), 1);
    EXPECT_EQ(Line("数据库x").cut(6).text(), "数据…");
    EXPECT_EQ(Line("数据库").cut(1).text(), "");
}

TEST(Line, SpellsOutWhatCouldSteerTheTerminal) {
    const ScopedLocale locale("C.UTF-8");
    EXPECT_EQ(Line("a\x1b[2J\n\xff").text(), R"(a\x1b[2J\x0a\xff)");
    EXPECT_EQ(Line("\u0301e\u0301\u0301\u0301").text(), "\\u0301e\u0301\u0301\\u0301");
}

TEST(Line, IsAsciiInAnAsciiLocale) {
    const ScopedLocale locale("C");
    EXPECT_EQ(Line("café").text(), R"(caf\xc3\xa9)");
    EXPECT_EQ(Line("abcdefgh").cut(5).text(), "abc..");
}

TEST(Line, WrapsUnderItsLabelAndBreaksLongWords) {
    EXPECT_THAT(texts(wrap(Line("> "), "one two three abcdefghijk", Style::Plain, 9)),
                testing::ElementsAre("> one two", "  three", "  abcdefg", "  hijk"));
}

ChartValues rss(const std::vector<std::optional<Bytes>>& values) {
    Process process{.timeline = Timeline{}};
    for (const auto value : values) process.timeline->points.push_back({.rss_bytes = value});
    return series(process, &TimelinePoint::rss_bytes);
}

TEST(Chart, KeepsSpikesAndLeavesGapsBlank) {
    const ScopedLocale locale("C.UTF-8");
    EXPECT_EQ(chart(rss({10, 10, 90, 10, {}, {}, 10, 10}), 4, 1, {})[0].text(), "▁▇ ▁");
    EXPECT_THAT(texts(chart(rss({0, 150}), 4, 2, {})), testing::ElementsAre("  ██", "▁▁██"));
    EXPECT_EQ(chart(rss({}), 4, 1, {})[0].text(), "");
}

TEST(Chart, DoesNotMakeAWobbleLookLikeGrowth) {
    const ScopedLocale locale("C.UTF-8");
    EXPECT_EQ(chart(rss({100'000, 100'100, 100'200}), 3, 1, {})[0].text(), "▁▁▁");
}

}  // namespace
}  // namespace heaptap::top
