#include "report/text/census_report.h"

#include <gmock/gmock.h>

#include "report/export/formats.h"
#include "snapshot/snapshot_json.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

/// As from a census, which gives no verdict.
Snapshot findings_sample() {
    Snapshot snapshot = load_snapshot(source_path("tests/samples/findings.json"));
    snapshot.verdict = snapshot.processes[0].verdict = std::nullopt;
    return snapshot;
}

TEST(CensusReport, GivesEachFindingWithItsEvidenceAndThenTheTotals) {
    EXPECT_EQ(text_report(findings_sample(), {}), R"(shop (pid 700), unit shop.service

 1. responses_by_url holds 227 MiB and gains 1.09 MiB/s, allocated in cache_response (cache.cpp:18)
    At:   cache_response  cache.cpp:18
          main  main.cpp:40
     210 MiB  200,000 x  1,100-byte text
    15.3 MiB  200,000 x  shop::Response
    Confidence in this stack: high.
 2. glibc keeps 60.0 MiB that the program has freed
    It is spread over 9 arenas.
    Try: malloc_trim(0) would return 40.0 MiB.
 3. 2.86 MiB is lost: 12,000 shop::Session

RSS    300 MiB = 227 MiB in use + 60.0 MiB free but resident + 10.0 MiB files + 2.86 MiB lost + 128 KiB other
Heap   glibc: 230 MiB in 412,000 blocks, 2.86 MiB of it lost; 60.0 MiB free, 40.0 MiB of it releasable
Note   8.00 KiB of the heap changed too quickly to be read.
Next   `heaptap explain 700` tells whether this grows, and which line is the cause.
)");
    EXPECT_THAT(text_report(findings_sample(), {.callers = 1}),
                testing::HasSubstr("and 62.9 MiB in 2 smaller findings"));
}

TEST(CensusReport, TheTotalsDoNotPassOverALargeUnreadPart) {
    Census census = findings_sample().processes[0].census.value();
    census.heaps[0].unread_bytes = Bytes{1} << 30U;
    EXPECT_THAT(census_totals_text(census), testing::HasSubstr("of it lost; 1.00 GiB more could not be read;"));
}

TEST(CensusReport, NamesStayText) {
    Snapshot snapshot = findings_sample();
    Process& shop = snapshot.processes[0];
    const std::string hostile = "\x1b[2J\n";
    shop.findings[0].summary = shop.findings[0].groups[0].label = shop.findings[1].evidence[0] = hostile;
    shop.findings[1].advice[0] = shop.census->allocator = shop.census->caveats[0] = shop.census->holders[0].name =
        hostile;
    shop.findings[0].held_by = {hostile, hostile};
    shop.notes = {hostile};
    snapshot.processes.push_back(shop);
    for (const char* format : {"text", "folded", "html"}) {
        EXPECT_EQ(format_named(format).render(snapshot, {}).find('\x1b'), std::string::npos) << format;
    }
}

TEST(CensusReport, FoldedStacksRunFromTheRootToTheType) {
    EXPECT_EQ(format_named("folded").render(findings_sample(), {}),
              "shop (pid 700);responses_by_url 2000000\n"
              "shop (pid 700);responses_by_url;shop::Response 16000000\n"
              "shop (pid 700);responses_by_url;shop::Response;1,100-byte text 220000000\n"
              "shop (pid 700);[unreachable];shop::Session 3000000\n");
}

TEST(CensusReport, AHolderThatIsItsOwnParentIsRefused) {
    Snapshot snapshot = findings_sample();
    snapshot.processes[0].census->holders[1].parent = 1;
    EXPECT_THAT([&] { parse_snapshot(to_json(snapshot)); },
                testing::ThrowsMessage<std::exception>(testing::HasSubstr("holders[1].parent is 1")));
}

}  // namespace
}  // namespace heaptap::test
