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

TEST(OwnEntries, OfMimallocThatCopyStrings) {
    const Snapshot snapshot = trace_case({"mimalloc_entries"});
    EXPECT_EQ(sum_over(snapshot, "by_copying"), (Counts{5, 2060, 4, 2056}));
    EXPECT_EQ(sum_over(snapshot, "by_resolving").live_bytes, sizeof "/proc");
}

void expect_entries(const Case& which, std::string_view allocator, Counts by_allocating, Counts by_freeing) {
    const Snapshot snapshot = trace_case(which);
    EXPECT_EQ(heap_of(process_holding(snapshot, "by_moving")).allocator, allocator);
    EXPECT_EQ(sum_over(snapshot, "by_allocating"), by_allocating);
    EXPECT_EQ(sum_over(snapshot, "by_moving"), kMovedOnce);
    EXPECT_EQ(sum_over(snapshot, "by_freeing"), by_freeing);
}

TEST(OwnEntries, OfRedissJemalloc) { expect_entries({"stand_in_redis"}, "jemalloc", kept(2, 48), freed(1, 300)); }
TEST(OwnEntries, InlinedIntoRedis) { expect_entries({"inlined_allocator"}, "jemalloc", kept(4, 8304), freed(3, 1200)); }
TEST(OwnEntries, OfMimalloc3) { expect_entries({"stand_in_mimalloc"}, "mimalloc", kept(7, 2032), freed(3, 390)); }

TEST(OwnEntries, OfGooglesTcmalloc) {
    expect_entries({"stand_in_google"}, "google-tcmalloc", kept(4, 240), freed(1, 300));
}

TEST(OwnEntries, OfOneTbbWithAndWithoutItsProxy) {
    for (const char* preload : {"", "libtbbmalloc_proxy.so.2"}) {
        expect_entries({"onetbb_entries", {.preload = preload}}, "onetbb", kept(5, 496), freed(5, 13'300));
    }
}

TEST(OwnOperatorNew, IsCountedOnceWhetherItHasAPoolOrCallsMalloc) {
    for (const auto& [program, allocator] : {std::pair("own_new_pool", "other"), {"own_new_wrapper", "glibc"}}) {
        const Snapshot snapshot = trace_case({program});
        EXPECT_EQ(heap_of(process_holding(snapshot, "by_allocating")).allocator, allocator);
        EXPECT_EQ(sum_over(snapshot, "by_allocating"), kept(102, 15'030));
        EXPECT_EQ(sum_over(snapshot, "by_freeing"), freed(3, 7240));
    }
}

TEST(DebugFile, NamesTheAllocatorInAStrippedProgram) {
    const TemporaryFolder folder;
    const std::string whole = program_path("case_jemalloc_entries_static");
    ASSERT_EQ(run({"objcopy", "--only-keep-debug", whole, "program.debug"}, folder.path()).status, 0);
    ASSERT_EQ(
        run({"objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", whole, "program"}, folder.path()).status,
        0);
    const Snapshot snapshot = trace({}, {folder / "program"}).snapshot;
    EXPECT_EQ(sum_over(snapshot, "by_allocating"), kept(2, 2100));
    EXPECT_EQ(sum_over(snapshot, "by_freeing"), freed(4, 1800));
    EXPECT_TRUE(whole_stacks_hold(snapshot, {"by_allocating", "main"}));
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
