#include "report/export/folded.h"
#include "report/text/text_report.h"
#include "samples/matchers.h"
#include "snapshot/snapshot_json.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

Snapshot store_snapshot() { return load_snapshot(source_path("tests/samples/resident-pages.json")); }

TEST(ResidentPages, LeadTheReportAndLeaveOutWhatWasGivenBack) {
    EXPECT_THAT(text_report(store_snapshot(), {}),
                testing::AllOf(testing::HasSubstr("~12.5 MiB still resident, ~825 MiB touched"),
                               testing::ContainsRegex("pages still resident\n *~12.5 MiB +100% +open_segment"),
                               testing::Not(testing::HasSubstr("sort_batch"))));
    EXPECT_EQ(pages_to_folded(store_snapshot()), "store (pid 700) [~estimate: sampled];open_segment 13107200\n");
}

TEST(ResidentPages, AreNotMixedWithTouchedOnesInOneProfile) {
    Snapshot snapshot = store_snapshot();
    Process ended = snapshot.processes.at(0);
    for (PageSite& site : ended.pages.value().sites) site.resident_bytes.reset();
    snapshot.processes.push_back(ended);
    EXPECT_THAT(pages_to_folded(snapshot), testing::AllOf(testing::HasSubstr("open_segment 26214400"),
                                                          testing::Not(testing::HasSubstr("13107200"))));
}

}  // namespace
}  // namespace heaptap::test
