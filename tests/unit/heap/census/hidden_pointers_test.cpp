// Blocks are called lost only when every pointer was in sight.
#include "heap/census/pass.h"
#include "live_heap.h"

namespace heaptap::census {
namespace {

/// A process's memory, as if the whole pages of a range were swapped out.
class PartlySwapped final : public MemoryReader {
  public:
    PartlySwapped(Pid pid, AddressRange range)
        : memory_(pid),
          swapped_{round_up(range.start, system_page_bytes()), range.end - range.end % system_page_bytes()} {}

    Result read(std::uint64_t address, std::span<std::byte> into) override {
        const bool is_swapped = size_of(overlap({address, address + into.size()})) != 0;
        return is_swapped ? Result::NotResident : memory_.read(address, into);
    }
    const std::vector<Mapping>& mappings() override { return memory_.mappings(); }
    std::vector<AddressRange> resident_ranges(AddressRange range) override {
        std::vector<AddressRange> ranges = memory_.resident_ranges({range.start, std::min(range.end, swapped_.start)});
        std::ranges::copy(memory_.resident_ranges({std::max(range.start, swapped_.end), range.end}),
                          std::back_inserter(ranges));
        return ranges;
    }
    MappingSizes sizes(const Mapping& mapping) override {
        MappingSizes sizes = MemoryReader::sizes(mapping);
        sizes.swapped_bytes = size_of(overlap({mapping.start, mapping.end}));
        return sizes;
    }
    std::uint64_t swapped_bytes(AddressRange range) override { return size_of(overlap(range)); }
    std::vector<ThreadState> threads() override { return memory_.threads(); }

  private:
    [[nodiscard]] AddressRange overlap(AddressRange range) const {
        const std::uint64_t start = std::max(range.start, swapped_.start);
        return {start, std::max(start, std::min(range.end, swapped_.end))};
    }

    ProcessMemory memory_;
    AddressRange swapped_;
};

/// A process's memory, as if the mapping at an address were a file of hugetlbfs.
class WithHugePages final : public MemoryReader {
  public:
    WithHugePages(Pid pid, std::uint64_t address) : memory_(pid), mappings_(memory_.mappings()) {
        Mapping& mapping = mappings_.at(memory_.mapping_at(address) - memory_.mappings().data());
        mapping.path = kPath;
        mapping.inode = 1;
        mapping.shared = true;
    }

    Result read(std::uint64_t address, std::span<std::byte> into) override { return memory_.read(address, into); }
    const std::vector<Mapping>& mappings() override { return mappings_; }
    MappingSizes sizes(const Mapping& mapping) override {
        MappingSizes sizes = memory_.sizes(mapping);
        if (mapping.path == kPath) sizes.hugetlb_bytes = sizes.resident_bytes;
        return sizes;
    }

    static constexpr std::string_view kPath = "/dev/hugepages/table";

  private:
    ProcessMemory memory_;
    std::vector<Mapping> mappings_;
};

Result look_with_swapped(const LiveHeap& heap, AddressRange range) {
    return CensusTaker([&] { return std::make_shared<PartlySwapped>(Pid{heap.pid()}, range); })
        .look({.witnesses = {heap.first_node}});
}

std::uint64_t table_of(const LiveHeap& heap) {
    return ProcessMemory(Pid{heap.pid()}).value_at<std::uint64_t>(heap.root).value();
}

TEST(HiddenPointers, WhatASwappedRootHoldsStaysAFindingWithALastingKey) {
    LiveHeap heap("mapped");
    const AddressRange table{table_of(heap), table_of(heap) + (4 << 20)};
    const Result result = look_with_swapped(heap, table);
    const Finding nodes = LiveHeap::finding_in(result);
    EXPECT_EQ(nodes.kind, MemoryKind::Held);
    EXPECT_EQ(nodes.hidden, Hidden::InSwap);
    EXPECT_FALSE(nodes.root);
    EXPECT_EQ(nodes.count, heap.nodes);
    EXPECT_FALSE(result.unreachable);
    heap.tell("grow");
    EXPECT_EQ(LiveHeap::finding_in(look_with_swapped(heap, table)).key, nodes.key);
}

TEST(HiddenPointers, AMappingIsStillChargedForWhatIsSwappedOut) {
    const LiveHeap heap("mapped");
    const Result result = look_with_swapped(heap, {table_of(heap), table_of(heap) + (4 << 20)});
    const Charge charge = finding_of(result, MemoryKind::Mapping, "anonymous").charge;
    EXPECT_EQ(charge.swapped_bytes, 4U << 20);
    EXPECT_NEAR(charge.bytes, 4 << 20, 256 << 10);
}

TEST(HiddenPointers, ASwappedBlockThatIsHeldHidesPointers) {
    LiveHeap heap("array", "libjemalloc.so.2");
    const Result result = look_with_swapped(heap, {table_of(heap), table_of(heap) + 8 * heap.nodes});
    EXPECT_FALSE(result.unreachable);
    EXPECT_EQ(std::ranges::count(result.findings, MemoryKind::Unreachable, &Finding::kind), 0);
    EXPECT_GT(std::ranges::count(result.findings, Hidden::InSwap, &Finding::hidden), 0);
}

TEST(HiddenPointers, ALeakWhoseOwnPagesAreSwappedIsStillLost) {
    LiveHeap heap("leak", "libjemalloc.so.2");
    const Result result = look_with_swapped(heap, {heap.first_node + (1 << 18), heap.first_node + (1 << 19)});
    EXPECT_NEAR(finding_of(result, MemoryKind::Unreachable, "320-byte blocks").count, heap.nodes, 10);
}

TEST(HiddenPointers, AFileOfHugePagesIsSearched) {
    LiveHeap heap("mapped");
    CensusTaker taker([&] { return std::make_shared<WithHugePages>(Pid{heap.pid()}, table_of(heap)); });
    const Finding nodes = LiveHeap::finding_in(taker.look({.witnesses = {heap.first_node}}));
    EXPECT_EQ(nodes.root.value().module, WithHugePages::kPath);
    EXPECT_GE(nodes.count, heap.nodes);
}

TEST(HiddenPointers, PendingReadsOfARingAreNotLost) {
    LiveHeap heap("pending");
    const Finding buffers = heap.finding();
    EXPECT_EQ(buffers.kind, MemoryKind::Held);
    EXPECT_EQ(buffers.hidden, Hidden::InIoUring);
    EXPECT_EQ(buffers.count, heap.nodes);
}

TEST(HiddenPointers, AnIdleRingHidesNoLeak) {
    LiveHeap heap("idle_ring");
    const bool has_counters = test::run({"grep", "-rq", "SqTail", heap.proc("fdinfo")}).status == 0;
    EXPECT_EQ(heap.finding().kind, has_counters ? MemoryKind::Unreachable : MemoryKind::Held);
}

TEST(HiddenPointers, PointersAtOddOffsetsHold) {
    LiveHeap heap("packed");
    const Finding chain = heap.finding();
    EXPECT_EQ(chain.root.value().address, heap.root);
    EXPECT_EQ(chain.count, heap.nodes);
    EXPECT_EQ(LiveHeap("packed", "", "live_heaps_static").look().unreachable.value().blocks, 0);
}

}  // namespace
}  // namespace heaptap::census
