// A block of `size` bytes is picked with probability size / interval, and then stands for `interval` bytes.
// Every bound here is five standard deviations, which chance exceeds once in 1.7 million.
#include <cmath>

#include "cases.h"

namespace heaptap::test {
namespace {

/// What a function really allocated, or kept.
struct Blocks {
    std::uint64_t count;
    Bytes size;
};

/// Checks an estimate of bytes against the truth, and the error that heaptap claims against the one that theory gives.
void expect_estimate(const Snapshot& snapshot, const char* function, Bytes Site::*estimate,
                     std::optional<Bytes> Site::*error, Blocks truth, Bytes interval) {
    SCOPED_TRACE(function);
    double bytes = 0;
    double claimed_variance = 0;
    for (const Site* site : sites_holding(snapshot, function)) {
        ASSERT_TRUE(site->*error);
        bytes += site->*estimate;
        claimed_variance += std::pow(*(site->*error), 2);
    }
    const double sigma = std::sqrt(truth.count * truth.size * (interval - truth.size));
    EXPECT_NEAR(bytes, truth.count * truth.size, 5 * sigma);
    EXPECT_NEAR(std::sqrt(claimed_variance), sigma, 0.25 * sigma);
}

void expect_allocated(const Snapshot& snapshot, const char* function, Blocks truth, Bytes interval) {
    expect_estimate(snapshot, function, &Site::allocated_bytes, &Site::allocated_bytes_error, truth, interval);
    const double sigma = std::sqrt(truth.count * (static_cast<double>(interval) / truth.size - 1));
    EXPECT_NEAR(sum_over(snapshot, function).allocations, truth.count, 5 * sigma) << function;
}

void expect_live(const Snapshot& snapshot, const char* function, Blocks truth, Bytes interval) {
    expect_estimate(snapshot, function, &Site::live_bytes, &Site::live_bytes_error, truth, interval);
}

TEST(Sampling, IsUnbiasedOverAMillionAlternatingSizes) {
    constexpr Bytes kInterval = 4096;
    const Snapshot snapshot = trace_case({.name = "sampling", .sample_bytes = kInterval});
    expect_allocated(snapshot, "small", {300'000, 152}, kInterval);
    expect_allocated(snapshot, "large", {300'000, 1048}, kInterval);
    expect_allocated(snapshot, "survivors", {300'000, 100}, kInterval);
    expect_live(snapshot, "survivors", {75'000, 100}, kInterval);
    EXPECT_EQ(sum_over(snapshot, "small").live_bytes, 0);
    EXPECT_EQ(sum_over(snapshot, "large").live_bytes, 0);
    EXPECT_EQ(sum_over(snapshot, "giant"), kept(10, 10 * kMiB));  // larger than the interval, so always picked
}

/// About 500 samples an entry: a second chance of being picked would show as 20 standard deviations.
void expect_one_chance_each(const Allocator& allocator, Bytes interval) {
    const Blocks each{.count = 5000, .size = interval / 10};
    const Snapshot snapshot = trace_case({.name = "nested_sampling",
                                          .allocator = allocator,
                                          .arguments = {std::to_string(each.count), std::to_string(each.size)},
                                          .sample_bytes = interval});
    expect_allocated(snapshot, "by_malloc", each, interval);
    expect_live(snapshot, "by_malloc", {each.count / 2, each.size}, interval);
    for (const char* function : {"by_realloc", "by_memalign", "by_calloc"}) {
        expect_allocated(snapshot, function, each, interval);
        EXPECT_EQ(sum_over(snapshot, function).live_bytes, 0) << function;
    }
    EXPECT_EQ(heap_of(process_holding(snapshot, "by_malloc")).sample_bytes, interval);
}

using SamplingUnder = AllocatorTest;
INSTANTIATE_TEST_SUITE_P(, SamplingUnder, every_allocator(), testing::PrintToStringParamName());

TEST_P(SamplingUnder, NestedEntriesGetOneChance) { expect_one_chance_each(GetParam(), 4096); }

using SamplingEvery = testing::TestWithParam<Bytes>;
INSTANTIATE_TEST_SUITE_P(, SamplingEvery, testing::Values(256, 50'000, 512 << 10), testing::PrintToStringParamName());

TEST_P(SamplingEvery, IsUnbiased) { expect_one_chance_each(kGlibc, GetParam()); }

}  // namespace
}  // namespace heaptap::test
