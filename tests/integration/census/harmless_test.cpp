#include "estate.h"
#include "system/process/memory.h"

namespace heaptap::test {
namespace {

TEST(HarmlessCensus, AForkedChildKeepsSharingItsPages) {
    Estate estate;
    const auto child = static_cast<Pid>(estate.number("fork 0"));
    ASSERT_TRUE(waits_in_a_call(child) && waits_in_a_call(estate.id()));
    const auto sizes = [&] {
        return std::array{size_in(child, "smaps_rollup", "Private_Dirty:"), size_in(child, "smaps_rollup", "Rss:"),
                          size_in(estate.id(), "smaps_rollup", "Private_Dirty:")};
    };
    const auto before = sizes();
    EXPECT_GE(census_of({std::to_string(raw(child))}).census.value().used_blocks, 60000U);
    EXPECT_EQ(sizes(), before);
    EXPECT_LT(before[0], Bytes{1} << 20U);
}

TEST(HarmlessCensus, ASparseMappingGetsNoPagesOrPageTables) {
    Estate estate;
    estate.ask("sparse 8192");
    ASSERT_TRUE(waits_in_a_call(estate.id()));
    const auto sizes = [&] {
        return std::array{size_in(estate.id(), "status", "VmPTE:"), size_in(estate.id(), "smaps_rollup", "Rss:")};
    };
    const auto before = sizes();
    const Process process = census_of({estate.pid_text()});
    EXPECT_EQ(sizes(), before);
    EXPECT_THAT(process.findings, Contains(AllOf(testing::Field(&Finding::kind, MemoryKind::Mapping),
                                                 testing::Field(&Finding::bytes, testing::Ge(128 * 4096)))));
}

TEST(ProcessMemory, TellsResidentPagesFromUntouchedAndUnmappedOnes) {
    using Result = MemoryReader::Result;
    constexpr std::uint64_t kStep = 64 << 20;
    Estate estate;
    const std::uint64_t start = estate.number("sparse 8192");
    const AddressRange whole{start, start + 128 * kStep};
    ProcessMemory memory(estate.id());
    EXPECT_EQ(memory.resident_bytes(whole), 128U * 4096);
    EXPECT_EQ(memory.resident_bytes({start + 4000, start + kStep + 10}), 96U + 10);
    const std::vector<AddressRange> ranges = memory.resident_ranges({start + 1, whole.end});
    ASSERT_EQ(ranges.size(), 128U);
    EXPECT_EQ(ranges[0].start, start + 1);
    EXPECT_EQ(ranges[127].end, start + 127 * kStep + 4096);

    std::string bytes(20000, '?');
    EXPECT_EQ(memory.read_resident(start + kStep - 10000, std::as_writable_bytes(std::span(bytes))), Result::Read);
    EXPECT_EQ(bytes, std::string(10000, '\0') + 'x' + std::string(9999, '\0'));
    for (const std::uint64_t nowhere : {std::uint64_t{4096}, std::uint64_t{1} << 62U, UINT64_MAX - 8}) {
        EXPECT_EQ(memory.read(nowhere, std::as_writable_bytes(std::span(bytes))), Result::Unmapped);
    }
    estate.ask("exec 0");
    EXPECT_EQ(memory.read(start, std::as_writable_bytes(std::span(bytes).first(8))), Result::ProcessGone);
    EXPECT_EQ(memory.read_resident(start, std::as_writable_bytes(std::span(bytes))), Result::ProcessGone);
}

TEST(ProcessMemory, KnowsWaitingThreadsAndTheWordsInEpoll) {
    Estate estate;
    const auto sorter = static_cast<Pid>(estate.number("sorter 100"));
    const std::uint64_t word = estate.number("watch 94558018724560");
    ASSERT_TRUE(waits_in_a_call(sorter) && waits_in_a_call(estate.id()));
    ProcessMemory memory(estate.id());
    EXPECT_THAT(memory.kernel_roots().words, testing::ElementsAre(word));
    const std::vector<ThreadState> threads = memory.threads();
    ASSERT_EQ(threads.size(), 2U);
    EXPECT_EQ(memory.mapping_at(threads[0].stack_pointer.value())->path, "[stack]");
    EXPECT_EQ(threads[1].id, sorter);
    EXPECT_EQ(threads[1].name, "sorter");
    EXPECT_TRUE(memory.mapping_at(threads[1].instruction_pointer.value())->executable);
}

}  // namespace
}  // namespace heaptap::test
