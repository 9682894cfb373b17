// What mimalloc 2 and 3 share: a page of equal blocks with three lists of free ones (types.h).
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap::mimalloc {

constexpr std::uint64_t kSliceBytes = 64 << 10;

/// The keys with which a secure or debug build encodes the links of free blocks.
using Keys = std::optional<std::array<std::uint64_t, 2>>;

/// The block after `node` in a list of the record at `owner`, or 0 at the end.
std::optional<std::uint64_t> next_block(TableReader& reader, std::uint64_t node, const Keys& keys, std::uint64_t owner);

struct Page {
    std::uint64_t record = 0;  // where its mi_page_t is
    std::uint64_t start = 0;
    std::uint64_t block_bytes = 0;
    std::uint64_t reserved = 0;  // the blocks that fit
    std::uint64_t capacity = 0;  // the blocks that have been put on a free list so far
    std::uint64_t used = 0;      // includes the blocks in `thread_free`
    std::uint64_t free = 0;
    std::uint64_t local_free = 0;
    std::uint64_t thread_free = 0;  // freed by other threads; the low two bits are flags
    Keys keys;
};

/// Fills in the slots of `slab`, whose range is set.
ReadStatus read_blocks(TableReader& reader, const Page& page, Slab& slab);

class PagedHeap : public SlabHeap {
  public:
    [[nodiscard]] std::string_view name() const override { return "mimalloc"; }
    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& totals) const override;
};

/// mimalloc 2 keeps its pages in aligned segments. All copies of it in a process count as one heap.
void find_segment_heap(TableReader& reader, Heaps& heaps);
/// mimalloc 3 lists its pages in a map.
void find_page_map_heaps(TableReader& reader, Heaps& heaps);

}  // namespace heaptap::mimalloc
