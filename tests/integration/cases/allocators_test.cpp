// Entries that only one allocator has, and programs in which no allocator can be found.
#include "cases.h"

namespace heaptap::test {
namespace {

constexpr Counts kMovedOnce{2, 50'100, 1, 50'000};

void expect_jemalloc_entries(const std::string& program) {
    const Snapshot snapshot = trace_case({program});
    EXPECT_EQ(sum_over(snapshot, "by_allocating"), kept(2, 2100));
    EXPECT_EQ(sum_over(snapshot, "by_moving"), kMovedOnce);
    EXPECT_EQ(sum_over(snapshot, "by_resizing"), (Counts{2, 2020, 1, 1020}));
    EXPECT_EQ(sum_over(snapshot, "by_freeing"), freed(4, 1800));
}

TEST(OwnEntries, OfJemalloc) { expect_jemalloc_entries("jemalloc_entries"); }
TEST(OwnEntries, OfStaticJemalloc) { expect_jemalloc_entries("jemalloc_entries_static"); }

TEST(OwnEntries, OfMimalloc) {
    const Snapshot snapshot = trace_case({"mimalloc_entries"});
    EXPECT_EQ(sum_over(snapshot, "by_allocating"), kept(7, 2032));
    EXPECT_EQ(sum_over(snapshot, "by_moving"), kMovedOnce);
    EXPECT_EQ(sum_over(snapshot, "by_freeing"), freed(4, 1812));
}

TEST(OwnEntries, OfTcmalloc) {
    const Snapshot snapshot = trace_case({"tcmalloc_entries"});
    EXPECT_EQ(sum_over(snapshot, "by_allocating"), kept(3, 112));
    EXPECT_EQ(sum_over(snapshot, "by_moving"), kMovedOnce);
    EXPECT_EQ(sum_over(snapshot, "by_freeing"), freed(2, 700));
}

void expect_only_rss(const std::string& program, Bytes least_rss) {
    const Traced traced = trace({}, {program_path(program)});
    EXPECT_EQ(traced.status, 0) << traced.err;
    const Process& process = process_named(traced.snapshot, program);
    EXPECT_FALSE(process.heap);
    EXPECT_GE(process.max_rss_bytes.value_or(0), least_rss);
    ASSERT_NE(process.untraced_reason.value_or(""), "");
    EXPECT_NE(traced.err.find(process.untraced_reason->substr(0, 30)), std::string::npos) << traced.err;
}

TEST(NoAllocator, AStrippedStaticProgramGetsAReasonAndItsRss) { expect_only_rss("case_stripped_static", 64 << 10); }
TEST(NoAllocator, APureGoProgramGetsAReasonAndItsRss) { expect_only_rss("case_pure_go", 32 * kMiB); }

}  // namespace
}  // namespace heaptap::test
