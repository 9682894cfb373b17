#include "snapshot/snapshot_json.h"

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "base/gzip.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

using Json = nlohmann::json;

std::string minimal() { return read_text(source_path("tests/samples/minimal.json")); }

std::string replaced(std::string text, std::string_view old_text, std::string_view new_text) {
    return text.replace(text.find(old_text), old_text.size(), new_text);
}

std::string refusal(const std::string& text) {
    return error_of([&] { parse_snapshot(text); });
}

std::string refusal_with(const std::string& pointer, const Json& value) {
    Json document = Json::parse(minimal());
    document[Json::json_pointer(pointer)] = value;
    return refusal(document.dump());
}

/// Maps the path of each value, without array indexes, to whether it is ever anything but null.
void collect_fields(const Json& value, const std::string& path, std::map<std::string, bool>& fields) {
    fields[path] |= !value.empty();
    if (!value.is_structured()) return;
    for (const auto& item : value.items()) {
        // A record's fields are the same wherever it stands.
        const std::string inner = item.key() == "finding"        ? ".processes.findings"
                                  : item.key() == "size_classes" ? path + ".parts"
                                                                 : path + "." + item.key();
        collect_fields(item.value(), value.is_array() ? path : inner, fields);
    }
}

constexpr std::array kSamples{"tests/samples/format-1.json",   "tests/samples/blind-spot.json",
                              "tests/samples/findings.json",   "tests/samples/resident-pages.json",
                              "tests/samples/accounts.json",   "tests/samples/growth.json",
                              "tests/samples/recording-1.json"};

TEST(SnapshotJson, TheSamplesOpenWhole) {
    for (const char* path : kSamples) {
        const std::string sample = read_text(source_path(path));
        for (const Json& change : Json::diff(Json::parse(sample), Json::parse(to_json(parse_snapshot(sample))))) {
            // Fields that a sample lacks are written with their defaults.
            EXPECT_EQ(change["op"], "add") << path << change;
            const Json value = change.value("value", Json());
            EXPECT_TRUE(value.empty() || value == Json("")) << path << change;
        }
    }
}

TEST(SnapshotJson, EveryFieldIsInASampleAndTheManual) {
    std::map<std::string, bool> fields;
    for (const char* path : kSamples)
        collect_fields(Json::parse(to_json(load_snapshot(source_path(path)))), "", fields);
    fields.erase("");
    const std::string manual = read_text(source_path("docs/snapshot-format.md"));
    for (const auto& [path, has_value] : fields) {
        if (path.find(".facts.") != std::string::npos || path.find(".grounds.") != std::string::npos) continue;
        EXPECT_TRUE(has_value) << path << " has no value in a sample";
        EXPECT_NE(manual.find('`' + path.substr(path.rfind('.') + 1) + '`'), std::string::npos)
            << path << " is not in the manual";
    }
}

TEST(SnapshotJson, AMinimalSnapshotOpensWithTheRestUnmeasured) {
    const Snapshot snapshot = parse_snapshot(minimal());
    EXPECT_EQ(snapshot.time, kNoon + std::chrono::minutes(10));
    const Process& shop = snapshot.processes.at(0);
    EXPECT_EQ(shop.heap.value().sites.at(0).bytes_at_peak, 51000U);
    EXPECT_EQ(shop.heap->coverage_ratio, std::nullopt);
    EXPECT_EQ(shop.pages.value().sites.at(0).faulted_bytes, 524288U);
    EXPECT_TRUE(shop.notes.empty());
}

TEST(SnapshotJson, ASeriesConsistsOfPairsInOrderOfTime) {
    const auto with_history = [](const char* history) {
        return refusal_with("/processes/0/findings",
                            {{{"kind", "held"}, {"bytes", 1}, {"history", Json::parse(history)}}});
    };
    EXPECT_THAT(with_history("[[1]]"), HasSubstr("pairs of seconds and bytes"));
    EXPECT_THAT(with_history("[[2, 5], [1, 5]]"), HasSubstr("in order of time"));
    EXPECT_THAT(with_history("[[1, 2, 3]]"), HasSubstr("history[0][2] is 3"));
}

TEST(SnapshotJson, WhatIsWrittenReadsBack) {
    for (const Snapshot& snapshot : {Snapshot{}, shop_snapshot(), estimated_shop_snapshot(), large_snapshot(50)}) {
        EXPECT_TRUE(parse_snapshot(to_json(snapshot)) == snapshot);
    }
    EXPECT_THAT(to_json(estimated_shop_snapshot()), HasSubstr(R"("peak_bytes":null)"));
}

TEST(SnapshotJson, AnyNameGivesValidJson) {
    Snapshot snapshot = shop_snapshot();
    snapshot.processes[0].comm = std::string("a\"\\\n\0\xff", 6);
    EXPECT_EQ(Json::parse(to_json(snapshot))["processes"][0]["comm"], std::string("a\"\\\n\0\xef\xbf\xbd", 8));
}

TEST(SnapshotJson, ReadsTheSameHoweverItWasSaved) {
    const std::string text = minimal();
    std::string crlf;
    for (const char letter : text) crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
    const std::vector<std::string> variants{
        crlf,
        "\xef\xbb\xbf" + text,
        gzip("\xef\xbb\xbf" + crlf),
        gzip(text.substr(0, 100)) + gzip(text.substr(100)),
        Json::parse(text).dump(4),  // sorts the keys, so the version comes last
        replaced(replaced(text, "100000", "1e+05"), "50000", "50000.0"),
        replaced(text, "12:10:00.000Z", "13:10:00+01:00"),
        replaced(text, R"("pid")", R"("later": {"version": 7, "pid": [null, {"heap": 1}]}, "pid")"),
        replaced(text, R"("stack")", R"("stack": [0, 0], "stack")"),
    };
    for (const std::string& variant : variants) EXPECT_TRUE(parse_snapshot(variant) == parse_snapshot(text)) << variant;
}

TEST(SnapshotJson, ANewerVersionIsRefusedByNameWhateverElseChanged) {
    EXPECT_THAT(refusal(R"({"frames": 5, "version": 2, "format": "heaptap"})"), HasSubstr("format version 2"));
    EXPECT_THAT(refusal_with("/version", 2), HasSubstr("newer heaptap"));
    EXPECT_THAT(refusal_with("/version", "1"), HasSubstr("must be a whole number"));
    EXPECT_THAT(refusal(replaced(minimal(), R"("version": 1,)", "")), HasSubstr("no version"));
}

TEST(SnapshotJson, OtherFilesAreCalledWhatTheyAre) {
    for (const char* text : {"[]", "7", R"({"version": 3})", "\177ELF", "shop (pid 412)"}) {
        EXPECT_THAT(refusal(text), HasSubstr("not a heaptap snapshot")) << text;
    }
    EXPECT_THAT(refusal(""), HasSubstr("empty"));
}

TEST(SnapshotJson, DamageIsNamedByItsPlace) {
    const std::string site = "/processes/0/heap/sites/0";
    EXPECT_EQ(refusal_with(site + "/stack/1", 9),
              ".processes[0].heap.sites[0].stack[1] is 9, but there are only 1 frames");
    EXPECT_EQ(refusal_with(site + "/live_bytes", -5),
              ".processes[0].heap.sites[0].live_bytes is -5, but must be a whole number, not negative");
    EXPECT_THAT(refusal_with(site + "/live_bytes", nullptr), HasSubstr("live_bytes is null"));
    EXPECT_THAT(refusal_with(site + "/live_bytes", 1.5), HasSubstr("live_bytes is 1.5"));
    EXPECT_THAT(refusal_with(site + "/live_bytes", 1e19), HasSubstr("sites[0] are too large"));
    EXPECT_THAT(refusal_with(site + "/stack/0", 1ULL << 32U), HasSubstr("stack[0] is 4294967296"));
    EXPECT_THAT(refusal_with("/processes/0/pages/sites/0/stack/0", 1), HasSubstr(".pages.sites[0].stack[0] is 1"));
    EXPECT_THAT(refusal_with("/processes/0/heap/caveats/0", "guessed"), HasSubstr(R"(caveats[0] is "guessed")"));
    EXPECT_THAT(refusal_with("/processes/0/heap/traced_seconds", -1), HasSubstr("traced_seconds is -1"));
    EXPECT_THAT(refusal_with("/processes/0/heap", Json::array()), HasSubstr("heap is an array, but must be an object"));
    EXPECT_THAT(refusal_with("/verdict", "bad"), HasSubstr("must be growing, steady, undecided or filling"));
    EXPECT_THAT(refusal_with("/time", "noon\x1b"), HasSubstr(R"(.time is "noon\x1b", but must be a time)"));
    EXPECT_EQ(refusal(replaced(minimal(), R"("pid": 412,)", "")), ".processes[0].pid is missing");
    EXPECT_EQ(refusal("{\n  \"format\": ?}"), "it is not valid JSON at line 2, column 13");
}

TEST(SnapshotJson, EveryTruncationIsRefusedAsOne) {
    const std::string text = Json::parse(minimal()).dump();
    for (const std::string& whole : {text, gzip(text)}) {
        for (std::size_t size = 2; size < whole.size(); size++) {
            ASSERT_THAT(refusal(whole.substr(0, size)), HasSubstr("cut short")) << size;
        }
    }
}

TEST(SnapshotJson, TotalsThatAreNotTheSumsAreCorrectedWithANote) {
    const Snapshot snapshot = parse_snapshot(replaced(minimal(), "50000", "70000"));
    EXPECT_EQ(snapshot.processes[0].heap->live_bytes, 50000U);
    EXPECT_THAT(snapshot.processes[0].notes, testing::ElementsAre(HasSubstr("not the sums")));
}

TEST(SnapshotJson, InputPastALimitIsRefused) {
    EXPECT_THAT(refusal(R"({"x": )" + std::string(100000, '[')), HasSubstr("limit of 64 levels"));
    EXPECT_THAT(error_of([] { gunzip(gzip(std::string(3 * kMiB, ' ')), kMiB); }), HasSubstr("limit of 1.00 MiB"));
    const TemporaryFolder folder;
    write_text(folder / "huge", "");
    std::filesystem::resize_file(folder / "huge", kMaxSnapshotBytes + 1);
    EXPECT_THAT(error_of([&] { load_snapshot(folder / "huge"); }),
                HasSubstr("huge: it is larger than the limit of 512 MiB"));
}

TEST(SnapshotJson, TheNameOfTheFileChoosesGzip) {
    const TemporaryFolder folder;
    for (const std::string name : {"a.json", "a.json.gz"}) {
        OutputFile file(folder / name);
        save_snapshot(shop_snapshot(), file);
        EXPECT_EQ(is_gzip(read_text(folder / name)), name.ends_with(".gz"));
        EXPECT_TRUE(load_snapshot(folder / name) == shop_snapshot());
    }
}

}  // namespace
}  // namespace heaptap::test
