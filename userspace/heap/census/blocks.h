// Every block in use, sorted by address, with an index from a pointer to its block.
#pragma once

#include <cstdint>
#include <vector>

#include "heap/census/flat_array.h"
#include "heap/census/groups.h"

namespace heaptap::census {

using BlockId = std::uint32_t;
constexpr BlockId kNoBlock = UINT32_MAX;
constexpr std::size_t kMaxBlocks = 1 << 28;

/// Shared by all blocks of one size in one heap.
struct BlockSize {
    std::uint64_t usable = 0;
    std::uint64_t stride = 0;
    std::uint32_t heap = 0;
    GroupId group{};  // for those without a type
    /// How many blocks each stands for: more than 1 in a sample, and 0 for one that is there only for its pointers.
    std::uint32_t weight = 1;

    [[nodiscard]] Amount amount() const { return {weight, weight * stride}; }
};

struct [[gnu::packed, gnu::aligned(4)]] Block {
    std::uint64_t start;
    std::uint32_t size_index;
};

class BlockIndex {
  public:
    /// A look-up has two steps, `slot_of` and `find`, so that the cache misses of many look-ups can overlap.
    using Slot = const BlockId*;

    /// Small numbers are common, and nothing is mapped so low.
    static constexpr std::uint64_t kLowestAddress = 1 << 16;
    static constexpr unsigned kZoneShift = 26;
    static std::uint16_t zone_of(std::uint64_t word) { return word >> kZoneShift; }

    explicit BlockIndex(MemoryBudget& budget) : budget_(budget), blocks_(budget), directory_(budget) {}

    std::uint32_t add_size(const BlockSize& size);
    void add(std::uint64_t start, std::uint32_t size_index) {
        if (blocks_.empty() || start < blocks_.back().start) note_stretch();
        if (blocks_.size() == kMaxBlocks) throw OverLimit();
        blocks_.push_back({start, size_index});
    }
    /// Call after the last `add`, and before the first look-up. Of overlapping blocks, the first is kept.
    void finish();
    /// Appends blocks allocated since the previous walk. Where they overlap older blocks, look-ups find the new ones.
    void add_late(FlatArray<Block>& late);
    void resize(BlockId id, std::uint32_t size_index) { blocks_[id].size_index = size_index; }
    void release_blocks();

    [[nodiscard]] BlockId count() const { return blocks_.size(); }
    [[nodiscard]] const std::vector<BlockSize>& sizes() const { return sizes_; }
    [[nodiscard]] std::uint64_t start(BlockId id) const { return blocks_[id].start; }
    [[nodiscard]] const BlockSize& size(BlockId id) const { return sizes_[blocks_[id].size_index]; }
    [[nodiscard]] std::uint64_t end(BlockId id) const { return start(id) + size(id).usable; }

    /// From the first block to the end of the last.
    [[nodiscard]] AddressRange extent() const { return extent_; }

    /// Where the blocks are, and where a heap may soon grow.
    [[nodiscard]] const std::vector<AddressRange>& surroundings() const { return surroundings_; }

    /// A filter that takes a few cycles. It rejects nearly all words that point neither into a heap nor to where a heap
    /// may soon grow. It ignores tag bits.
    [[nodiscard]] bool may_point_in(std::uint64_t word) const { return zones_[zone_of(word)] != 0; }
    /// That filter's table, for a loop that must not load its address each time.
    [[nodiscard]] const std::uint8_t* zones() const { return zones_.data(); }
    [[nodiscard]] std::uint64_t without_tag(std::uint64_t word) const { return word & address_mask_; }

    /// Null if no block of the first walk is near.
    [[nodiscard]] Slot slot_of(std::uint64_t address) const { return slot_in(areas_, address); }
    [[gnu::always_inline]] void prefetch_blocks(Slot slot) const {
        __builtin_prefetch(&blocks_[slot[0]]);
        __builtin_prefetch(&blocks_[slot[1]]);
    }
    [[nodiscard]] BlockId find(Slot slot, std::uint64_t address) const {
        for (const std::vector<Area>& areas : late_areas_) {
            if (const BlockId id = search(slot_in(areas, address), address); id != kNoBlock) return id;
        }
        return search(slot, address);
    }
    [[nodiscard]] BlockId find(std::uint64_t address) const { return find(slot_of(address), address); }

  private:
    /// A run of blocks with no wide gap. For every 2^shift bytes, the directory holds the last block that starts at or
    /// before that address.
    struct Area : AddressRange {
        std::size_t first_slot = 0;
        unsigned shift = 0;
    };

    [[nodiscard]] Slot slot_in(const std::vector<Area>& areas, std::uint64_t address) const {
        const Area* area = find_containing(areas, address);
        return area == nullptr ? nullptr : &directory_[area->first_slot + ((address - area->start) >> area->shift)];
    }
    [[nodiscard]] BlockId search(Slot slot, std::uint64_t address) const {
        if (slot == nullptr) return kNoBlock;
        BlockId id = slot[0];
        for (BlockId left = slot[1] - id + 1; left > 1;) {
            const BlockId half = left / 2;
            id += blocks_[id + half].start <= address ? half : 0;
            left -= half;
        }
        return address - start(id) < size(id).usable ? id : kNoBlock;
    }

    void note_stretch();
    void sort_blocks();
    std::vector<Area> index_from(BlockId first);
    Area add_area(BlockId first, BlockId after);

    MemoryBudget& budget_;
    FlatArray<Block> blocks_;
    std::vector<BlockSize> sizes_;
    std::vector<BlockId> stretches_;  // where each ascending run of blocks begins
    std::vector<Area> areas_;
    std::vector<std::vector<Area>> late_areas_;  // for each later walk, the latest first
    std::vector<AddressRange> surroundings_;
    AddressRange extent_{UINT64_MAX, 0};
    FlatArray<BlockId> directory_;
    std::vector<std::uint8_t> zones_ = std::vector<std::uint8_t>(UINT16_MAX + 1);
    std::uint64_t address_mask_ = 0;
};

}  // namespace heaptap::census
