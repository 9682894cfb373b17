#include "trace/sources/pages/page_samples.h"

#include <gtest/gtest.h>

#include "bpf/sources/page_sampling.h"

namespace heaptap::test {
namespace {

class SampledPages : public testing::Test {
  protected:
    static constexpr std::uint64_t kPage = 4096;
    static constexpr std::uint64_t kBase = 0x7f0000003000;
    static constexpr SiteId kFirst{1};
    static constexpr SiteId kSecond{2};

    void touch(SiteId site, std::uint64_t start, std::uint64_t pages) {
        for (std::uint64_t address = start; address < start + pages * kPage; address += kPage) {
            samples_.add({.address = address + 8,
                          .range = {address, address + kPage},
                          .kind = PAGES_TOUCHED,
                          .level = static_cast<std::uint16_t>(samples_.level())},
                         site);
        }
    }
    std::map<SiteId, Bytes> look(AddressRange present = {0, ~0ULL}) {
        std::vector<bool> resident;
        for (const PageQuery& query : samples_.queries()) resident.push_back(present.contains(query.address));
        return samples_.settle(resident, Instant());
    }
    [[nodiscard]] std::vector<Witness> witnesses() const {
        std::vector<Witness> all;
        samples_.list_witnesses(all);
        return all;
    }

    PageSamples samples_{7};
};

TEST_F(SampledPages, ThinToFitTheTableAndKeepTheirSum) {
    constexpr std::uint64_t kPages = 3 * PageSamples::kMaxPages;
    touch(kFirst, kBase, kPages);
    EXPECT_LE(samples_.size(), PageSamples::kMaxPages);
    EXPECT_EQ(samples_.level(), 2U);
    EXPECT_NEAR(look().at(kFirst), kPages * kPage, 8 * kPage);
}

TEST_F(SampledPages, FollowAMoveThatALookHasOvertaken) {
    constexpr std::uint64_t kTarget = kBase + 1001 * kPage;
    samples_.set_level(CHEAP_PAGE_LEVEL);
    touch(kFirst, kBase, 640);
    const Bytes before = look().at(kFirst);
    EXPECT_TRUE(look({}).empty());
    samples_.add({.address = kTarget, .range = {kBase, kBase + 640 * kPage}, .kind = PAGES_MOVED}, {});
    EXPECT_EQ(look({kTarget, kTarget + 640 * kPage}).at(kFirst), before);
    touch(kSecond, kTarget, 640);
    EXPECT_FALSE(look().contains(kFirst));
}

TEST_F(SampledPages, OfASiteThatKeepsFewWeighLessAsWitnesses) {
    touch(kFirst, kBase, 100);
    touch(kSecond, kBase + 100 * kPage, 1);
    look({kBase + 99 * kPage, kBase + 101 * kPage});
    const std::vector<Witness> left = witnesses();
    ASSERT_EQ(left.size(), 2U);
    EXPECT_DOUBLE_EQ(left[0].weight, kPage / 100.0);
    EXPECT_DOUBLE_EQ(left[1].weight, kPage);
    EXPECT_EQ(left[1].address, kBase + 100 * kPage + 8);
}

TEST_F(SampledPages, OfAThreadsStackGoToWhoStartedIt) {
    constexpr std::uint64_t kTop = kBase + 100 * kPage;
    samples_.add({.range = {kBase, kTop}, .thread = 5, .kind = PAGES_THREAD}, kFirst);
    pages_event fault{.address = kBase, .range = {kBase, kBase + kPage}, .stack_pointer = kBase, .thread = 5};
    EXPECT_EQ(samples_.add(fault, kSecond), kFirst);
    ASSERT_EQ(witnesses().size(), 2U);
    for (const Witness& witness : witnesses()) EXPECT_EQ(witness.origin, SampleOrigin::ThreadStart);
    fault.thread = 6;  // the stack was unmapped, and its addresses reused
    EXPECT_EQ(samples_.add(fault, kSecond), kSecond);
}

}  // namespace
}  // namespace heaptap::test
