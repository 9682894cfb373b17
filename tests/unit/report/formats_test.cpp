#include "report/export/formats.h"

#include <nlohmann/json.hpp>
#include <random>

#include "base/gzip.h"
#include "report/export/chrome_trace.h"
#include "report/export/folded.h"
#include "report/text/diff_report.h"
#include "report/text/maxrss_report.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

using Json = nlohmann::json;

TEST(Folded, RunsFromTheProcessInward) {
    EXPECT_EQ(to_folded(shop_snapshot(), Metric::Live),
              "shop (pid 412);main;serve;remember;strdup 3145728\n"
              "shop (pid 412);main;load;remember 1048576\n"
              "shop (pid 412);main;serve;parse 2097152\n"
              "shop (pid 412);[no stack] 1048576\n");
    EXPECT_EQ(to_folded(shop_snapshot(), Metric::Growth), "shop (pid 412);main;serve;parse 2048\n");
    EXPECT_EQ(pages_to_folded(shop_snapshot()),
              "shop (pid 412) [~estimate: sampled];main;fill;__memset_avx2_erms 5242880\n");
}

TEST(Folded, NamesCannotAddFramesOrLines) {
    Snapshot snapshot;
    add_process(snapshot, 1, "a;b");
    add_site(snapshot, {"[u8; 4]\nx 9"}, 1);
    EXPECT_EQ(to_folded(snapshot, Metric::Live), "a:b (pid 1);[u8: 4]\\x0ax 9 1\n");
}

TEST(ChromeTrace, CountersFollowTheTimelineAndEndWithTheTotals) {
    const Json trace = Json::parse(to_chrome_trace(shop_snapshot()));
    std::vector<std::pair<long, Bytes>> live;
    for (const Json& event : trace["traceEvents"]) {
        for (const char* key : {"ph", "name", "pid", "tid", "ts", "args"}) EXPECT_TRUE(event.contains(key)) << event;
        if (event["ph"] != "C") continue;
        for (const Json& value : event["args"]) EXPECT_TRUE(value.is_number()) << event;
        const auto counter = event["args"].find("shop (pid 412) live_bytes");
        if (counter != event["args"].end()) live.emplace_back(event["ts"], *counter);
    }
    EXPECT_EQ(live, (decltype(live){{0, kMiB}, {1'000'000, 14 * kMiB}, {3'000'000, 7 * kMiB}}));
}

TEST(Formats, EachMarksEstimatesAndTheStartOfTheTrace) {
    for (const Format& format : formats()) {
        std::string output = format.render(estimated_shop_snapshot(), {});
        if (format.gzipped) output = gunzip(output, kMiB);
        const bool is_json = format.name == "json";
        EXPECT_THAT(output, HasSubstr(is_json ? R"(["sampled","windowed"])" : "sampled, windowed")) << format.name;
        EXPECT_THAT(output, HasSubstr(is_json ? R"("from_start":false)" : "since 2026-03-01 12:00:00")) << format.name;
    }
}

TEST(Formats, AnUnknownFigureIsNotAnEmptyProfile) {
    Snapshot snapshot = estimated_shop_snapshot();
    const auto check = [&] { return check_figure_is_measured(snapshot, {.metric = Metric::Peak}); };
    EXPECT_THAT(error_of(check), HasSubstr("peak is unknown"));
    add_process(snapshot, 7, "exact");
    EXPECT_THAT(check().value(), HasSubstr("left out 1 process"));
    EXPECT_EQ(check_figure_is_measured(snapshot, {}), std::nullopt);
}

TEST(Formats, WhateverLoadsCanBeShown) {
    Snapshot whole = estimated_shop_snapshot();
    whole.processes[0].heap->rounding_bytes = kMiB;
    whole.processes[0].heap->blind_spots = {shared_zone()};
    whole.processes[0].untraced_descendants = {{.pid = Pid{9}, .rss_bytes = 9 * kMiB, .rss_change_bytes = 2 * kMiB}};
    const Json sample = Json::parse(to_json(whole));
    const Json places = sample.flatten();
    const std::vector<Json> odd_values{nullptr, 0, -1, 1e15, -1e15, UINT64_MAX, 1e-300, "", "<(", Json::array(), true};
    std::mt19937 random(places.size());
    int shown = 0;
    for (int round = 0; round < 300; round++) {
        Json damaged = sample;
        const auto place = std::next(places.begin(), static_cast<long>(random() % places.size()));
        damaged[Json::json_pointer(place.key())] = odd_values[random() % odd_values.size()];
        Snapshot snapshot;
        if (error_of([&] { snapshot = parse_snapshot(damaged.dump()); }) != "no error") continue;
        for (const Format& format : formats()) format.render(snapshot, {.growth_first = true});
        const std::string text = text_report(snapshot, {}) + maxrss_report(snapshot) +
                                 diff_report(diff_snapshots(snapshot, shop_snapshot()), 5);
        EXPECT_THAT(text, Not(testing::ContainsRegex("[ ~+-](nan|inf)"))) << place.key();
        shown++;
    }
    EXPECT_GT(shown, 50);
}

}  // namespace
}  // namespace heaptap::test
