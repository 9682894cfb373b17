#include <random>

#include "heap/allocators/jemalloc/extent_map.h"
#include "known_heap.h"

namespace heaptap::test {
namespace {

class Tables : public testing::TestWithParam<HeapBuild> {};

// A secure build of mimalloc keeps the last word of a block, and the rest beyond what was asked for, to itself.
bool holds_whole_block(const std::vector<AddressRange>& blocks, std::uint64_t address, std::uint64_t usable,
                       const HeapBuild& build) {
    const AddressRange* block = find_containing(blocks, address);
    if (block == nullptr) return false;
    return build.allocator == "mimalloc" ? block->end >= address + usable
           : build.allocator == "musl"   ? block->start == address && block->end >= address + usable
                                         : block->start == address && block->end == address + usable;
}

TEST_P(Tables, ListEveryBlockInUseAndNoFreedOne) {
    KnownHeap known(GetParam(), 3000);
    const auto memory = known.memory();
    const HeapRecord record(*only_heap(GetParam().allocator, *memory), *memory);
    EXPECT_TRUE(record.is_orderly);
    EXPECT_EQ(record.unreadable_ranges.size(), 0);
    const std::vector<AddressRange> blocks = blocks_of(record);
    ASSERT_GT(known.used.size(), 5000);
    EXPECT_EQ(
        std::ranges::count_if(
            known.used, [&](auto each) { return !holds_whole_block(blocks, each.first, each.second, GetParam()); }),
        0);
    EXPECT_EQ(std::ranges::count_if(known.freed, [&](auto each) { return find_containing(blocks, each) != nullptr; }),
              0);
    // The C and C++ libraries have a few of their own.
    EXPECT_LT(blocks.size(), known.used.size() + 32);
}

TEST_P(Tables, AreNotTakenForThoseOfAnotherAllocator) {
    KnownHeap known(GetParam(), 200);
    const auto memory = known.memory();
    for (const std::string name : {"jemalloc", "tcmalloc", "mimalloc", "musl", "pymalloc"})
        EXPECT_EQ(heaps_named(name, *memory).size(), name == GetParam().allocator ? 1 : 0) << name;
}

// Pointers in the tables would keep lost blocks alive. Outside of tables and blocks, only the program has any.
TEST_P(Tables, HoldAllOfTheAllocatorsPointersToBlocks) {
    KnownHeap known(GetParam(), 1000);
    const auto memory = known.memory();
    const HeapRecord record(*only_heap(GetParam().allocator, *memory), *memory);
    std::vector<AddressRange> covered = blocks_of(record);
    covered.insert(covered.end(), record.tables.begin(), record.tables.end());
    covered.insert(covered.end(), record.free_ranges.begin(), record.free_ranges.end());
    const NestedRanges<AddressRange> no_roots(covered);
    std::size_t pointers = 0;
    for (const Mapping& mapping : memory->mappings()) {
        if (!mapping.writable) continue;
        for (const AddressRange range : memory->resident_ranges({mapping.start, mapping.end})) {
            std::vector<std::uint64_t> words((range.end - range.start) / 8);
            memory->read_resident(range.start, std::as_writable_bytes(std::span(words)));
            for (std::size_t index = 0; index < words.size(); index++) {
                if (words[index] >= known.used.begin()->first && known.used.contains(words[index]))
                    pointers += no_roots.innermost(range.start + index * 8) == nullptr ? 1 : 0;
            }
        }
    }
    // One for each block in its array, and some left in the threads' stacks.
    EXPECT_GE(pointers, known.used.size());
    EXPECT_LT(pointers, known.used.size() + 40);
}

TEST_P(Tables, NeverCallABlockFreeWhileAnotherThreadAllocates) {
    KnownHeap known(GetParam(), 500);
    known.order("churn");
    for (int look = 0; look < 5; look++) {
        const auto memory = known.memory();
        const HeapRecord record(*only_heap(GetParam().allocator, *memory), *memory);
        ASSERT_TRUE(record.is_orderly);
        for (const AddressRange& range : record.unreadable_ranges) ASSERT_LT(range.end - range.start, 1 << 26);
        std::vector<AddressRange> kept = blocks_of(record);
        kept.insert(kept.end(), record.unreadable_ranges.begin(), record.unreadable_ranges.end());
        sort_by_start(kept);
        for (const auto& [address, usable] : known.used) ASSERT_NE(find_containing(kept, address), nullptr);
    }
}

TEST(Jemalloc, IsFoundThoughItsNewestExtentsAreChanging) {
    KnownHeap known(heap_builds().front(), 3000);
    const auto live = known.memory();
    SavedMemory memory(*live);
    TableReader reader(memory);
    int changed = 0;
    for (const StaticData& data : static_data(memory, 0)) {
        const auto map = jemalloc::find_extent_map(reader, data);
        if (!map) continue;
        for (const PageTree::Leaf& leaf : map->tree.leaves(reader)) {
            int left = 40;
            reader.scan({leaf.place, leaf.place + map->tree.leaf_bytes()}, [&](std::uint64_t place, std::uint64_t) {
                memory.word(place) = 64;  // a record that cannot be read
                changed++;
                return --left > 0;
            });
        }
    }
    ASSERT_GE(changed, 40);
    EXPECT_EQ(heaps_named("jemalloc", memory).size(), 1);
}

TEST_P(Tables, StayOrderlyWhenDamaged) {
    KnownHeap known(GetParam(), 100);
    const auto live = known.memory();
    SavedMemory memory(*live);
    const auto heap = only_heap(GetParam().allocator, memory);
    const std::size_t sound_blocks = blocks_of(HeapRecord(*heap, memory)).size();
    memory.detach();
    std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
    const auto any_place = [&] { return memory.places()[random() % memory.places().size()]; };
    std::size_t changed_walks = 0;
    for (int round = 0; round < 12; round++) {
        std::map<std::uint64_t, std::uint64_t> before;
        for (std::size_t count = 0; count < memory.places().size() / 100; count++) {
            const std::uint64_t place = any_place();
            std::uint64_t& word = memory.word(place);
            before.emplace(place, word);
            const std::array<std::uint64_t, 5> damage{random(), word ^ 1ULL << random() % 64, any_place(),
                                                      memory.word(any_place()), place};
            word = damage.at(random() % damage.size());
        }
        const HeapRecord record(*heap, memory);
        EXPECT_TRUE(record.is_orderly);
        changed_walks += blocks_of(record).size() != sound_blocks ? 1 : 0;
        if (round % 4 == 0) heaps_named(GetParam().allocator, memory);
        for (const auto& [place, word] : before) memory.word(place) = word;
    }
    EXPECT_GT(changed_walks, 0);
}

TEST_P(Tables, ThatAreSwappedOutMakeNoBlockFree) {
    KnownHeap known(GetParam(), 100);
    const auto live = known.memory();
    SavedMemory memory(*live);
    const auto heap = only_heap(GetParam().allocator, memory);
    const std::size_t sound_blocks = blocks_of(HeapRecord(*heap, memory)).size();
    memory.detach();
    std::size_t changed_walks = 0;
    for (std::size_t index = 0; index < memory.places().size(); index += memory.places().size() / 24) {
        const std::uint64_t page = memory.places()[index] / SavedMemory::kPageBytes * SavedMemory::kPageBytes;
        memory.swapped = {page, page + 16 * SavedMemory::kPageBytes};
        const HeapRecord record(*heap, memory);
        ASSERT_TRUE(record.is_orderly);
        changed_walks += blocks_of(record).size() != sound_blocks ? 1 : 0;
        for (const HeapRecord::Free& free : record.free_ranges)
            ASSERT_EQ(known.used.lower_bound(free.start), known.used.lower_bound(free.end));
    }
    EXPECT_GT(changed_walks, 0);
}

/// Shows a process's anonymous mappings as the kernel shows those of hugetlb pages.
class AsHugetlb final : public MemoryReader {
  public:
    explicit AsHugetlb(MemoryReader& memory) : memory_(memory), mappings_(memory.mappings()) {
        for (Mapping& mapping : mappings_) {
            if (!mapping.path.empty() || mapping.end - mapping.start < 2 << 20 || mapping.start % (2 << 20) != 0)
                continue;
            mapping.path = "/anon_hugepage";
            mapping.inode = mapping.start;
        }
    }

    Result read(std::uint64_t address, std::span<std::byte> into) override { return memory_.read(address, into); }
    const std::vector<Mapping>& mappings() override { return mappings_; }

  private:
    MemoryReader& memory_;
    std::vector<Mapping> mappings_;
};

TEST_P(Tables, AreFoundOnHugetlbPages) {
    KnownHeap known(GetParam(), 1000);
    const auto live = known.memory();
    AsHugetlb memory(*live);
    const std::vector<AddressRange> blocks = blocks_of(HeapRecord(*only_heap(GetParam().allocator, memory), memory));
    for (const auto& [address, usable] : known.used) ASSERT_NE(find_containing(blocks, address), nullptr);
}

INSTANTIATE_TEST_SUITE_P(Of, Tables, testing::ValuesIn(heap_builds()));

class Purge : public Tables {};

TEST_P(Purge, ReturnsWhatTheWalkCalledReleasable) {
    KnownHeap known(GetParam(), 100);
    known.order("spike");
    const auto resident_bytes = [&] {
        const auto memory = known.memory();
        std::uint64_t bytes = 0;
        for (const Mapping& mapping : memory->mappings()) bytes += memory->sizes(mapping).anonymous_bytes;
        return static_cast<double>(bytes);
    };
    const auto memory = known.memory();
    const auto heap = only_heap(GetParam().allocator, *memory);
    HeapTotals totals{.used_bytes = 1 << 20};
    EXPECT_THAT(heap->advice(totals), testing::IsEmpty());
    for (const HeapRecord::Free& free : HeapRecord(*heap, *memory).free_ranges)
        totals.releasable_bytes += free.kind == FreeKind::Releasable ? memory->resident_bytes(free) : 0;
    EXPECT_THAT(heap->advice(totals), testing::ElementsAre(testing::HasSubstr("would return")));
    const double before = resident_bytes();
    known.order("purge");
    const double returned = before - resident_bytes();
    EXPECT_NEAR(totals.releasable_bytes, returned, returned / 10);
}

std::vector<HeapBuild> builds_that_purge() {
    std::vector<HeapBuild> builds = heap_builds();
    std::erase_if(builds, [](const HeapBuild& build) { return build.allocator == "musl"; });
    return builds;
}

INSTANTIATE_TEST_SUITE_P(Of, Purge, testing::ValuesIn(builds_that_purge()));

TEST(Jemalloc, CachesThatBelongToNoThreadHoldFreeBlocks) {
    KnownHeap known(heap_builds().front(), 100);
    const std::size_t before = known.child.out().size();
    known.order("cache");
    const std::uint64_t address = std::stoull(known.child.out().substr(before));
    ASSERT_TRUE(known.used.contains(address));
    const auto memory = known.memory();
    const HeapRecord record(*only_heap("jemalloc", *memory), *memory);
    EXPECT_TRUE(std::ranges::any_of(record.free_ranges, [&](const HeapRecord::Free& free) {
        return free.kind == FreeKind::Cached && free.contains(address);
    }));
}

TEST(Jemalloc, FreedPartsOfHugePagesAreFree) {
    HeapBuild build = heap_builds().front();
    build.jemalloc_options = "hpa:true,hpa_dirty_mult:-1,hpa_slab_max_alloc:1048576";
    KnownHeap known(build, 3000);
    known.order("spike");
    const auto memory = known.memory();
    const HeapRecord record(*only_heap("jemalloc", *memory), *memory);
    std::vector<AddressRange> free(record.free_ranges.begin(), record.free_ranges.end());
    sort_by_start(free);
    std::uint64_t bytes = 0;
    for (const AddressRange range : free) {
        bytes += memory->resident_bytes(range);
        ASSERT_EQ(known.used.lower_bound(range.start), known.used.lower_bound(range.end));
    }
    EXPECT_GT(bytes, 699 * 100'000);  // what the spike freed
}

// With the C library first in the search order, the allocator is loaded and set up, and gets none of the calls.
TEST(AnAllocator, ThatIsOnlyLoadedHasNoHeap) {
    for (HeapBuild build : heap_builds()) {
        if (build.library.empty()) continue;
        build.library = "libc.so.6 libstdc++.so.6 " + build.library;
        const KnownHeap known(build, 100);
        ASSERT_FALSE(known.used.empty());
        EXPECT_EQ(heaps_named(build.allocator, *known.memory()).size(), 0) << build.label;
    }
}

}  // namespace
}  // namespace heaptap::test
