// jemalloc 5's records of its extents, and the tree that leads to them (rtree.h, and edata.h or extent_structs.h).
//
// jemalloc keeps no list of full slabs, so the walk follows that tree. Its root is an array in `.bss`. A word belongs
// to the root if it points into a base block, whose header gives its own end, and leads to an extent whose address has
// that leaf's index. This is tried for two and three levels, and for pages of 4, 16 and 64 KiB. The format (5.2 or 5.3)
// and the quantum (16, or 8 in Redis) are chosen so that most of the first extents are valid.
#pragma once

#include <cstdint>
#include <optional>

#include "heap/allocators/slabs/page_tree.h"

namespace heaptap::jemalloc {

/// 5.3 moved fields of the records, and rewrote the threads' caches.
enum class RecordFormat : std::uint8_t { Extent52, Edata53 };

struct ExtentMap {
    PageTree tree;
    RecordFormat format = RecordFormat::Edata53;
    std::uint64_t quantum = 16;  // the step between small size classes

    /// The address of the record that a leaf entry points at.
    [[nodiscard]] std::uint64_t record_place(std::uint64_t entry) const;
    ReadStatus read(TableReader& reader, std::uint64_t address, Slab& slab) const;
};

std::optional<ExtentMap> find_extent_map(TableReader& reader, const StaticData& data);

/// All of jemalloc's records are cut from base blocks, which begin at multiples of this.
constexpr std::uint64_t kBaseBlockAlignment = 2 << 20;

struct BaseBlock : AddressRange {
    std::uint64_t older = 0;  // of the same arena
};

std::optional<BaseBlock> base_block_at(TableReader& reader, std::uint64_t address);

}  // namespace heaptap::jemalloc
