// Looks at heaps that have too many blocks for the memory limit, against the true sizes of their containers.
#include "heap/census/sampling.h"
#include "subject.h"

namespace heaptap::census {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::uint64_t kTightLimit = 16 << 20;

/// The finding of the global that holds `bytes`, give or take a tenth.
const Finding& held_near(const Result& result, double bytes) {
    const auto found = std::ranges::find_if(result.findings, [&](const Finding& each) {
        return each.root && each.root->place == Root::Place::Global && std::abs(each.bytes / bytes - 1) < 0.1;
    });
    if (found == result.findings.end()) throw std::runtime_error("no global holds " + std::to_string(bytes));
    return *found;
}

TEST(Sample, GivesATableAListAndATreeOfOneSizeClassToTheirOwnVariables) {
    Subject subject({test::program_path("containers")});
    const Result whole = subject.look();
    const Result sampled = subject.look({.memory_limit = kTightLimit});
    ASSERT_TRUE(sampled.is_of_sample);
    EXPECT_FALSE(whole.is_of_sample);
    EXPECT_THAT(sampled.caveats, Contains(HasSubstr("estimated from a sample")));
    EXPECT_EQ(sampled.heaps.at(0).used.bytes, whole.heaps.at(0).used.bytes);
    EXPECT_EQ(sampled.unreachable.value().bytes, 0);
    for (const double bytes : {400'000 * (48 + 64) + 800'000, 200'000 * 48, 300'000 * 48}) {
        const Finding& estimate = held_near(sampled, bytes);
        const Finding& truth = held_near(whole, bytes);
        EXPECT_EQ(estimate.root->address, truth.root->address);
        EXPECT_FALSE(truth.bytes_error);
        EXPECT_NEAR(estimate.bytes, truth.bytes, 2 * estimate.bytes_error.value());
        EXPECT_LT(estimate.bytes_error.value(), bytes / 20);
    }
}

TEST(Sample, ShowsGrowthOnlyWhereItIsAndCountsARareLeakExactly) {
    Subject subject({test::program_path("containers")});
    subject.ask("");
    const Result before = subject.look({.memory_limit = kTightLimit});
    const std::uint64_t newest = std::stoull(subject.ask(""));
    const Result after = subject.look({.memory_limit = kTightLimit, .witnesses = {newest}});
    ASSERT_TRUE(after.is_of_sample);
    const Key journal = held_near(before, 100'000 * 48).key;
    EXPECT_EQ(after.witnesses.at(0).finding, journal);
    for (const Finding& earlier : before.findings) {
        if (earlier.kind != MemoryKind::Held) continue;
        const auto later = std::ranges::find(after.findings, earlier.key, &Finding::key);
        const double gain = static_cast<double>(later == after.findings.end() ? 0 : later->bytes) - earlier.bytes;
        EXPECT_NEAR(gain, earlier.key == journal ? 100'000 * 48 : 0, 100'000 * 48 / 12.0);
    }
    const Finding& lost = finding_of(after, MemoryKind::Unreachable, "1008-byte");
    EXPECT_NEAR(lost.count, 600, 1);  // the stack may still point to the last
    EXPECT_FALSE(lost.bytes_error);
}

TEST(Sample, CallsLostNoMoreThanIsLostAndFindsTheRootOfEveryShape) {
    for (const char* shape : {"table", "list", "maze"}) {
        SCOPED_TRACE(shape);
        Subject subject({test::program_path("many_blocks"), "1000000", shape});
        const Result whole = subject.look();
        const Result sampled = subject.look({.memory_limit = kTightLimit});
        ASSERT_TRUE(sampled.is_of_sample);
        EXPECT_EQ(sampled.findings.at(0).root.value().address, whole.findings.at(0).root.value().address);
        EXPECT_NEAR(sampled.findings[0].bytes, whole.findings[0].bytes, 2 * sampled.findings[0].bytes_error.value());
        // In the table, half of what is lost hangs from the other half.
        EXPECT_LE(sampled.unreachable.value().bytes, whole.unreachable.value().bytes * 1.2);
        EXPECT_GE(sampled.unreachable.value().bytes, whole.unreachable.value().bytes * 0.4);
    }
}

TEST(Sampling, KeepsToItsSizeTakesSmallClassesWholeAndLastsWhileTheHeapGrows) {
    constexpr std::uint64_t kBlocks = 1 << 20;
    Sampling sampling;
    sampling.plan({{48, 1'000'000'000}, {64, 50'000'000}, {1008, 30'000}, {1 << 20, 5000}}, kBlocks);
    const std::uint32_t interval = sampling.interval_of(48);
    EXPECT_LE(1'000'000'000 / interval + 50'000'000 / sampling.interval_of(64) + 35'000, kBlocks);
    EXPECT_GE(1'000'000'000 / interval, kBlocks / 8);
    EXPECT_EQ(sampling.interval_of(1008), 1);
    EXPECT_EQ(sampling.interval_of(1 << 20), 1);
    sampling.plan({{48, 1'100'000'000}, {64, 50'000'000}, {1008, 60'000}, {1 << 20, 5000}}, kBlocks);
    EXPECT_EQ(sampling.interval_of(48), interval);
}

}  // namespace
}  // namespace heaptap::census
