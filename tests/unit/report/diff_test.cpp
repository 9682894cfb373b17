#include "report/diff.h"

#include "matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

/// Another pid, other frames, and a compiler that cloned `parse`.
Snapshot rebuilt_shop() {
    Snapshot snapshot;
    add_process(snapshot, 900, "shop");
    add_site(snapshot, {"parse.isra.0", "main"}, 8 * kMiB);
    add_site(snapshot, {"greet", "main"}, kMiB);
    add_site(snapshot, {}, kMiB);
    return snapshot;
}

TEST(Diff, MatchesCallersByNameAndSortsByChange) {
    EXPECT_EQ(diff_report(diff_snapshots(shop_snapshot(), rebuilt_shop()), 2),
              R"(Live heap +3.00 MiB, from 7.00 MiB to 10.0 MiB

     CHANGE       OLD       NEW  CALLER
  +6.00 MiB  2.00 MiB  8.00 MiB  parse  shop.cpp:10
  -4.00 MiB  4.00 MiB       0 B  remember  shop.cpp:20
  +1.00 MiB       0 B  1.00 MiB  in 1 more caller
)");
    EXPECT_THAT(diff_report(diff_snapshots(shop_snapshot(), shop_snapshot()), 2), HasSubstr("No caller changed"));
}

TEST(Diff, EstimatesStayMarked) {
    const std::string report = diff_report(diff_snapshots(estimated_shop_snapshot(), rebuilt_shop()), 10);
    EXPECT_THAT(report, HasSubstr("Live heap ~+3.00 MiB +/-16%, from ~7.00 MiB to 10.0 MiB"));
    EXPECT_THAT(report, HasSubstr("shop (pid 412), old: Heap figures cover only blocks allocated since"));
}

TEST(Diff, AnUnmeasuredHeapIsNotAnEmptyOne) {
    Snapshot before = shop_snapshot();
    Snapshot after = rebuilt_shop();
    after.processes[0].heap.reset();
    after.processes[0].untraced_reason = "stripped";
    EXPECT_THAT(error_of([&] { diff_snapshots(before, after); }),
                HasSubstr("not traced in the new snapshot (stripped)"));
    EXPECT_THAT(error_of([&] { diff_snapshots(Snapshot{}, before); }), HasSubstr("old snapshot holds no traced heap"));

    for (Snapshot* snapshot : {&before, &after}) {
        add_process(*snapshot, 5, "watched").heap.reset();
        add_process(*snapshot, 6, "cache");
        add_site(*snapshot, {"fill"}, snapshot == &after ? 300 : 100);
    }
    const Diff diff = diff_snapshots(before, after);
    EXPECT_EQ(diff.total.rise(), 200);
    EXPECT_THAT(diff.left_out, testing::ElementsAre(HasSubstr("shop (pid 900)")));
}

TEST(Diff, ARestartedServiceCountsOnce) {
    Snapshot after = shop_snapshot();
    after.processes[0].state = ProcessState::Exited;
    EXPECT_EQ(diff_snapshots(shop_snapshot(), after).total.after, 7 * kMiB);
    add_process(after, 900, "shop");
    add_site(after, {"parse"}, kMiB);
    const Diff diff = diff_snapshots(shop_snapshot(), after);
    EXPECT_EQ(diff.total.after, kMiB);
    EXPECT_THAT(diff.remarks, testing::ElementsAre(HasSubstr("1 ended process")));
}

}  // namespace
}  // namespace heaptap::test
