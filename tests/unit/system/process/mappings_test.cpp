#include "system/process/mappings.h"

#include <gtest/gtest.h>

namespace heaptap::test {
namespace {

TEST(MappingSizes, HugetlbPagesAreResidentThoughRssLeavesThemOut) {
    const std::vector<SizedRange> ranges = parse_mapping_sizes(
        "200000-a00000 rw-p 00000000 00:0f 17    /anon_hugepage (deleted)\n"
        "Rss:                   0 kB\n"
        "Shared_Hugetlb:     2048 kB\n"
        "Private_Hugetlb:    4096 kB\n"
        "a00000-e00000 rw-p 00000000 00:00 0\n"
        "Rss:                3000 kB\n"
        "Shared_Clean:         12 kB\n"
        "Shared_Dirty:         20 kB\n"
        "LazyFree:            400 kB\n"
        "AnonHugePages:      2048 kB\n"
        "Swap:                 64 kB\n"
        "SwapPss:              32 kB\n");
    ASSERT_EQ(ranges.size(), 2U);
    EXPECT_EQ(ranges[0].sizes.resident_bytes, 6144U << 10);
    EXPECT_EQ(ranges[0].sizes.hugetlb_bytes, 6144U << 10);
    const MappingSizes& plain = ranges[1].sizes;
    EXPECT_EQ(plain.resident_bytes, 3000U << 10);
    EXPECT_EQ(plain.shared_bytes, 32U << 10);
    EXPECT_EQ(plain.lazy_free_bytes, 400U << 10);
    EXPECT_EQ(plain.huge_bytes, 2048U << 10);
    EXPECT_EQ(plain.swapped_bytes, 64U << 10);
}

}  // namespace
}  // namespace heaptap::test
