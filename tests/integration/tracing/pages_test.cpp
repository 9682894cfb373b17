#include "puppet.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

PageSite pages_under(const Snapshot& snapshot, std::string_view function) {
    PageSite sum{.resident_bytes = 0};
    for (const PageSite& site : snapshot.processes.at(0).pages.value().sites) {
        if (!holds(snapshot, site.stack, function)) continue;
        sum.faulted_bytes += site.faulted_bytes;
        sum.resident_bytes = sum.resident_bytes.value() + site.resident_bytes.value();
    }
    return sum;
}

Bytes faulted_under(const Snapshot& snapshot, std::string_view function, bool through_kernel = false) {
    Bytes total = 0;
    for (const PageSite& site : snapshot.processes.at(0).pages.value().sites) {
        if (!holds(snapshot, site.stack, function)) continue;
        if ((snapshot.frame(site.stack[0]).module == "[kernel]") == through_kernel) total += site.faulted_bytes;
    }
    return total;
}

TEST(Pages, AttributeTouchedMemoryAtItsSizeWithoutAnyUprobe) {
    Puppet target;
    Attached attached(target, {"--pages", "--no-heap"});
    EXPECT_FALSE(target.probed());
    target.ask("touch 256");
    target.ask("touch_huge 64");
    target.ask("read_zeros 64");
    const Snapshot snapshot = attached.stop().snapshot;

    EXPECT_NEAR(faulted_under(snapshot, "touch"), 256 * kMib, 25 * kMib);
    EXPECT_NEAR(faulted_under(snapshot, "touch_huge"), 64 * kMib, 6 * kMib);
    EXPECT_NEAR(faulted_under(snapshot, "read_zeros", true), 64 * kMib, 6 * kMib);
    EXPECT_EQ(snapshot.processes[0].heap, std::nullopt);
    EXPECT_NEAR(snapshot.processes[0].rss_change.value().other_anonymous_bytes, 384 * kMib, 4 * kMib);
}

TEST(Pages, StillResidentGoToWhoeverLastMadeThemSo) {
    Child target({program_path("resident")});
    target.read_line();
    Attached attached(target, {"--pages", "--no-heap"});
    std::istringstream truth(target.ask("go"));
    const Traced traced = attached.stop();

    std::string function;
    int functions = 0;
    for (Bytes bytes = 0; truth >> function >> bytes; functions++) {
        // A range is right to within two samples of 128 KiB, and the threads' stacks are sixteen ranges.
        const Bytes margin = function == "start_threads" ? 3 * kMib / 2 : kMib / 2;
        EXPECT_NEAR(pages_under(traced.snapshot, function).resident_bytes.value(), bytes, margin) << function;
    }
    EXPECT_EQ(functions, 15);
    EXPECT_GT(pages_under(traced.snapshot, "unmap_all").faulted_bytes, 4 * kMib);
    EXPECT_NEAR(pages_under(traced.snapshot, "populate").faulted_bytes, 8 * kMib, kMib);
    EXPECT_THAT(traced.out, HasSubstr("Top callers by pages still resident"));
    EXPECT_THAT(traced.out, testing::Not(HasSubstr("unmap_all")));
}

TEST(PagesOfAnEndedProcess, AreOnlyThoseTouched) {
    Puppet target;
    Attached attached(target, {"--pages", "--no-heap"});
    target.ask("touch 16");
    target.finish();
    const Traced traced = attached.finish();

    EXPECT_GT(faulted_under(traced.snapshot, "touch"), 8 * kMib);
    for (const PageSite& site : traced.snapshot.processes.at(0).pages.value().sites)
        EXPECT_EQ(site.resident_bytes, std::nullopt);
    EXPECT_THAT(traced.out, HasSubstr("Top callers by new pages touched"));
}

}  // namespace
}  // namespace heaptap::test
