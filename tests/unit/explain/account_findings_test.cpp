#include <gmock/gmock.h>

#include "explain/conclusion.h"

namespace heaptap::test {
namespace {

/// Empty for a rate that is not known.
Series rising_by(std::optional<double> rate) {
    Series series;
    for (int time = 0; rate && time <= 20; time++) series.push_back({static_cast<double>(time), *rate * time});
    return series;
}

/// Of a steady process whose cgroup gains 1 MB/s of page cache, and slabs that `kernel_function` is seen to take.
std::optional<GrowthVerdict> verdict_with_slabs(std::optional<double> growth,
                                                const std::optional<std::string>& kernel_function) {
    Snapshot snapshot;
    Process& process = snapshot.processes.emplace_back();
    process.readings = {.totals = {{Measure::Private, rising_by(0)}}};
    if (kernel_function) {
        snapshot.frames = {{.function = kernel_function, .module = "[kernel]"}};
        process.kernel = {
            .sites = {{.stack = {FrameId{0}}, .resident_bytes = 2 << 20, .use = uses::kReclaimableSlabs}}};
    }
    snapshot.accounts = {
        {.cgroup = "/shop",
         .parts = {{MemoryKind::Files, uses::kPageCache, 40 << 20, true, {}, rising_by(1e6)},
                   {MemoryKind::Kernel, uses::kReclaimableSlabs, 4 << 20, true, {}, rising_by(growth)}}}};
    conclude(snapshot, {});
    return process.verdict;
}

TEST(AccountFindings, ThePageCachesOwnSlabsAreNoGrowth) {
    EXPECT_EQ(verdict_with_slabs(110e3, "alloc_buffer_head"), GrowthVerdict::Steady);
    EXPECT_EQ(verdict_with_slabs(110e3, std::nullopt), GrowthVerdict::Steady);
}

TEST(AccountFindings, APartWhoseGrowthIsNotKnownLeavesTheVerdictOpen) {
    EXPECT_EQ(verdict_with_slabs(std::nullopt, std::nullopt), GrowthVerdict::Undecided);
}

TEST(AccountFindings, OtherSlabsGrowBesideAFillingPageCache) {
    EXPECT_EQ(verdict_with_slabs(110e3, "d_alloc"), GrowthVerdict::Growing);
    EXPECT_EQ(verdict_with_slabs(900e3, std::nullopt), GrowthVerdict::Growing);
}

}  // namespace
}  // namespace heaptap::test
