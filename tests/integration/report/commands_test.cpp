#include <fcntl.h>

#include <filesystem>

#include "binary/elf/elf_file.h"
#include "report_test.h"

namespace heaptap::test {
namespace {

TEST_F(ReportTest, OptionsMayComeBeforeTheFile) {
    const std::string text = report({"--skip-frames", "^remember$", "-p", "7,412", "--top", "1", "shop.json"});
    EXPECT_THAT(text, HasSubstr("3.00 MiB  43%  serve"));
    EXPECT_THAT(text, HasSubstr("in 3 more callers"));
}

TEST_F(ReportTest, AnAttachedTraceOpensWithGrowthUnlessAMetricIsGiven) {
    save("attached.json", estimated_shop_snapshot());
    EXPECT_THAT(report({"attached.json"}), HasSubstr("Growing callers"));
    EXPECT_THAT(report({"attached.json", "--metric", "live"}), Not(HasSubstr("Growing callers")));
}

TEST_F(ReportTest, ReadsWhatJqAndGzipMakeOfASnapshot) {
    const Outcome piped =
        run({"sh", "-c", R"(jq -S . shop.json | gzip | "$0" report - -o /dev/stdout)", heaptap_path()}, folder.path());
    EXPECT_EQ(piped.out, report({"shop.json"})) << piped.err;
    report({"shop.json", "--format", "json", "-o", "copy.json.gz"});
    EXPECT_EQ(run({"zcat", folder / "copy.json.gz"}).out, read_text(folder / "shop.json"));
}

TEST_F(ReportTest, FailuresAndMistakesHaveTheirOwnStatus) {
    write_text(folder / "cut.json", read_text(folder / "shop.json").substr(0, 500));
    const std::vector<std::tuple<Arguments, int, std::string>> cases{
        {{"report", "missing.json"}, 1, "missing.json: No such file"},
        {{"report", "."}, 1, "Is a directory"},
        {{"report", "cut.json", "-o", "shop.json"}, 1, "cut.json: it is cut short"},
        {{"report", "shop.json", "-o", "missing/out"}, 1, "there is no folder missing"},
        {{"report", "shop.json", "-o", "/dev/full"}, 1, "No space left"},
        {{"report", "shop.json", "-p", "7"}, 1, "holds no process"},
        {{"report", "shop.json", "--format", "svg"}, 2, "svg"},
        {{"report", "shop.json", "--top", "-1"}, 2, "--top"},
        {{"report", "shop.json", "--skip-frames", "["}, 2, "not a regular expression"},
        {{"report", "shop.json", "--debug-dir", "missing"}, 2, "missing"},
        {{"diff", "shop.json", "shop.json", "--fail-over", "much"}, 2, "not a size"},
        {{"diff", "shop.json", "shop.json", "--fail-over", "1,5%"}, 2, "not a percentage"},
        {{"diff", "shop.json", "shop.json", "--metric", "allocations", "--fail-over", "1MiB"}, 2, "not a count"},
        {{"diff", "shop.json", "shop.json", "--comm", "shpo"}, 1, "holds no process called 'shpo'"},
    };
    for (const auto& [arguments, status, message] : cases) {
        const Outcome outcome = heaptap(arguments);
        EXPECT_EQ(outcome.status, status) << message;
        EXPECT_THAT(outcome.err, HasSubstr(message));
    }
    EXPECT_TRUE(load_snapshot(folder / "shop.json") == shop_snapshot());
}

TEST_F(ReportTest, DiffFailsOnlyPastItsLimit) {
    Snapshot grown = shop_snapshot();
    add_site(grown, {"greet"}, kMiB);
    save("grown.json", grown);
    EXPECT_EQ(heaptap({"diff", "shop.json", "grown.json"}).status, 0);
    EXPECT_EQ(heaptap({"diff", "shop.json", "grown.json", "--fail-over", "1M"}).status, 0);
    EXPECT_EQ(heaptap({"diff", "grown.json", "shop.json", "--fail-over", "0"}).status, 0);
    const Outcome over = heaptap({"diff", "shop.json", "grown.json", "--fail-over", "1048575"});
    EXPECT_EQ(over.status, 3);
    EXPECT_THAT(over.out, HasSubstr("greet"));
}

TEST_F(ReportTest, DiffDoesNotPassWhatItCouldNotMeasure) {
    Snapshot snapshot = shop_snapshot();
    add_process(snapshot, 7, "cache");
    save("traced.json", snapshot);
    snapshot.processes.back().heap.reset();
    save("untraced.json", snapshot);
    const Outcome outcome = heaptap({"diff", "traced.json", "untraced.json", "--fail-over", "1M"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("cache (pid 7) is not traced in the new snapshot"));
    EXPECT_EQ(heaptap({"diff", "traced.json", "untraced.json", "--fail-over", "1M", "-p", "412"}).status, 0);
}

TEST_F(ReportTest, StrippedFramesGetTheirNamesLaterByBuildId) {
    const std::string program = program_path("stripped_later");
    Snapshot snapshot;
    add_process(snapshot, 7, "later");
    add_site(snapshot, {"", ""}, kMiB);
    snapshot.frames[0] = {.module = "/opt/later",
                          .build_id = ElfFile(Fd(open(program.c_str(), O_RDONLY | O_CLOEXEC)), program).build_id(),
                          .offset = std::stoull(run({program}).out)};
    snapshot.frames[1] = {.module = "/opt/other.so", .build_id = "00ff", .offset = 0x20};
    save("stripped.json", snapshot);
    EXPECT_THAT(report({"stripped.json"}), HasSubstr("at later+0x"));

    for (const char* name : {"empty", "debug"}) std::filesystem::create_directory(folder / name);
    ASSERT_EQ(run({"objcopy", "--only-keep-debug", program, folder / "debug/any-name"}).status, 0);
    const Outcome named = heaptap({"report", "--debug-dir", "empty", "--debug-dir", "debug", "stripped.json"});
    EXPECT_THAT(named.out, ContainsRegex("at inlined_caller  stripped_later.c:9\n +by main  stripped_later.c:12\n"));
    EXPECT_EQ(named.err, "heaptap: no debug file for /opt/other.so (build id 00ff)\n");

    report({"stripped.json", "--debug-dir", "debug", "--format", "json", "-o", "named.json"});
    EXPECT_EQ(report({"named.json", "--debug-dir", "debug", "--format", "json"}), read_text(folder / "named.json"));
}

}  // namespace
}  // namespace heaptap::test
