#include "report/words/warnings.h"

#include "base/gzip.h"
#include "report/export/formats.h"
#include "report/words/rss_change.h"
#include "samples/matchers.h"
#include "samples/snapshots.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::StartsWith;

/// One process of 50 MiB, attached to for 30 s, in which nothing grows.
Snapshot idle_snapshot() {
    Snapshot snapshot = server_snapshot();
    snapshot.processes.resize(1);
    return snapshot;
}

std::string attach_report(const Snapshot& snapshot) { return text_report(snapshot, {.growth_first = true}); }

template <typename Change>
std::string idle_report_after(Change change) {
    Snapshot snapshot = idle_snapshot();
    change(snapshot.processes[0]);
    sum_sites(*snapshot.processes[0].heap);
    return attach_report(snapshot);
}

TEST(Warnings, ABlindSpotOpensTheTextAndIsInEveryFormat) {
    Snapshot snapshot = idle_snapshot();
    snapshot.processes[0].heap->blind_spots = {shared_zone()};
    EXPECT_THAT(text_report(snapshot, {}), StartsWith("CANNOT SEE: web (pid 100): Shared memory grew by 30 MiB.\n  "
                                                      "Next: `heaptap explain 100` can tell. Trace with --pages.\n"));
    for (const Format& format : formats()) {
        std::string output = format.render(snapshot, {});
        if (format.gzipped) output = gunzip(output, kMiB);
        if (format.name == "folded") {
            EXPECT_THAT(output, HasSubstr("[cannot see: shared_memory]"));
            output = check_figure_is_measured(snapshot, {}).value();
        }
        EXPECT_THAT(output, AllOf(HasSubstr("Shared memory grew by 30 MiB."), HasSubstr("Trace with --pages.")))
            << format.name;
    }
}

TEST(Warnings, ABlindSpotOfAProcessThatIsNotDescribedIsStillTold) {
    Snapshot snapshot = server_snapshot(30);
    for (const int index : {4, 5, 6}) snapshot.processes[index].heap->blind_spots = {shared_zone()};
    const std::string report = attach_report(snapshot);
    EXPECT_THAT(report,
                ContainsRegex("^CANNOT SEE: web \\(pid 106\\)[^\n]*\n  Likewise in 2 more processes: 105, 104"));
    EXPECT_EQ(report.find("Shared memory grew"), report.rfind("Shared memory grew"));
}

TEST(Warnings, NoCallerIsGrowingOnlyWhenThatIsKnown) {
    const auto says = [](const char* text) { return AllOf(HasSubstr(text), Not(HasSubstr("No caller is growing"))); };
    EXPECT_THAT(attach_report(idle_snapshot()), HasSubstr("No caller is growing."));
    EXPECT_THAT(idle_report_after([](Process& web) { web.heap->sites[0].growth_bytes_per_second.reset(); }),
                says("too early"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.heap->traced_seconds = 3; }), says("too early"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.heap->caveats.incomplete = true; }), says("Cannot see"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.heap->blind_spots = {shared_zone()}; }), says("Cannot see"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.rss_growth_bytes_per_second = 8192; }),
                says("Cannot see the cause: RSS grows by +8.00 KiB/s"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.rss_change->total_bytes = 9 * kMiB; }),
                says("Cannot see the cause: RSS rose by 9.00 MiB"));
    EXPECT_THAT(idle_report_after([](Process& web) {
                    web.rss_change = {9 * kMiB, 8 * kMiB, kMiB};
                }),
                says("grows in steps"));
    EXPECT_THAT(idle_report_after([](Process& web) { web.untraced_descendants = {{.rss_change_bytes = 9 * kMiB}}; }),
                says("a descendant does"));
    EXPECT_THAT(no_growth_text({}), says("Cannot see"));
}

TEST(Warnings, AStrayPageOrFaultedCodeIsNoGrowth) {
    EXPECT_THAT(idle_report_after([](Process& web) {
                    web.rss_growth_bytes_per_second = 300;
                    web.rss_change->total_bytes = 8192;
                }),
                HasSubstr("No caller is growing."));
    EXPECT_THAT(
        idle_report_after([](Process& web) { web.rss_change->total_bytes = web.rss_change->file_bytes = 2 * kMiB; }),
        HasSubstr("No caller is growing."));
}

TEST(Warnings, GrowthTooSmallToMatterIsHiddenButASlowLeakIsNot) {
    const auto report = [](double growth, Bytes live) {
        return idle_report_after([&](Process& web) {
            web.heap->sites[0].growth_bytes_per_second = growth;
            web.heap->sites[0].live_bytes = live;
        });
    };
    EXPECT_THAT(report(7e-9, 100), AllOf(HasSubstr("No caller is growing"), HasSubstr("trend 0 B/s\n  Allocated")));
    EXPECT_THAT(report(1500, 0), HasSubstr("No caller is growing"));
    EXPECT_THAT(report(0.3, 16), HasSubstr("Growing callers\n  +0.3 B/s  100%  accept"));
}

TEST(Warnings, AHeapFromBeforeTheTraceIsNotCalledEmpty) {
    const std::string report = idle_report_after([](Process& web) {
        web.heap->sites.clear();
        web.rss_parts = {.anonymous_bytes = 45 * kMiB, .file_bytes = 5 * kMiB};
    });
    EXPECT_THAT(report, HasSubstr("50.0 MiB of RSS (45.0 MiB anonymous) predates the trace, and is not explained"));
    EXPECT_THAT(report, AllOf(Not(HasSubstr("0 B live")), Not(HasSubstr("0 B in")), Not(HasSubstr("No traced block"))));
    EXPECT_THAT(attach_report(shop_snapshot()), Not(HasSubstr("predates")));
}

TEST(Warnings, DescendantsAreNamedWithTheCommandThatTracesThem) {
    Snapshot snapshot = idle_snapshot();
    std::vector<Descendant>& descendants = snapshot.processes[0].untraced_descendants;
    descendants = {{.pid = Pid{7}, .comm = "idle", .rss_change_bytes = 0}};
    EXPECT_THAT(attach_report(snapshot), StartsWith("NOT TRACED: 1 descendant of web (pid 100). It is too early"));
    descendants[0].rss_growth_bytes_per_second = 0;
    EXPECT_THAT(attach_report(snapshot), HasSubstr("None grows."));
    descendants.push_back({Pid{8}, "worker", {{"web: worker"}}, 79 * kMiB, 43 * kMiB, kMiB});
    EXPECT_THAT(attach_report(snapshot),
                StartsWith("NOT TRACED: 2 descendants of web (pid 100). 1 grows:\n"
                           "  pid 8: RSS 79.0 MiB, +43.0 MiB while watched, trend +1.00 MiB/s  web: worker\n"
                           "  Next: `heaptap attach --tree -p 100`"));
}

TEST(RssChange, RoundingIsItsOwnLineAndThePartsStillAddUp) {
    Snapshot snapshot = estimated_shop_snapshot();
    Process& shop = snapshot.processes[0];
    for (const Bytes rounding : {3 * kMiB, kMiB / 2}) {
        shop.heap->rounding_bytes = rounding;
        double sum = 0;
        for (const RssChangePart& part : rss_change_parts(shop)) sum += part.bytes;
        EXPECT_EQ(sum, 10 * kMiB);
    }
    EXPECT_THAT(attach_report(snapshot),
                AllOf(HasSubstr("Rounding   ~+512 KiB added by the allocator, ~7.50 MiB in all"),
                      HasSubstr("~+512 KiB  allocator's rounding"),
                      HasSubstr("~+1.50 MiB  other anonymous memory: cause unknown")));
}

}  // namespace
}  // namespace heaptap::test
