#include "analysis/account_findings.h"

#include <gmock/gmock.h>

namespace heaptap::test {
namespace {

/// Of a process whose cgroup gains 1 MB/s of page cache, and slabs that `kernel_function` is seen to take.
std::optional<GrowthVerdict> verdict_with_slabs(std::optional<double> growth,
                                                const std::optional<std::string>& kernel_function) {
    Snapshot snapshot;
    Process& process = snapshot.processes.emplace_back();
    process.verdict = GrowthVerdict::Steady;
    process.watched_seconds = 20;
    if (kernel_function) {
        snapshot.frames = {{.function = kernel_function, .module = "[kernel]"}};
        process.kernel = {
            .sites = {{.stack = {FrameId{0}}, .resident_bytes = 2 << 20, .use = uses::kReclaimableSlabs}}};
    }
    Account account{.parts = {{MemoryKind::Files, uses::kPageCache, 40 << 20, true, 1e6},
                              {MemoryKind::Kernel, uses::kReclaimableSlabs, 4 << 20, true, growth}}};
    add_account_findings(snapshot, account, {&process});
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
