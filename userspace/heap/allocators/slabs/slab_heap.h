// Common code for allocators that cut runs of pages (slabs) into blocks of one size. Each allocator says how to find
// and read a slab. Retries, ordering and reporting are done here.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "heap/allocators/heap_layout.h"
#include "heap/allocators/slabs/table_reader.h"

namespace heaptap {

enum class Slot : std::uint8_t {
    Used,
    Free,
    Cached,
    Table,   // holds the allocator's own data
    Nested,  // it holds a smaller slab
};

/// jemalloc's extent, gperftools' span, mimalloc's page, musl's group or pymalloc's pool. A large block is a slab of
/// one slot, and a free run of pages has none.
struct Slab {
    static constexpr std::uint64_t kMaxSlots = 1 << 16;

    AddressRange range;
    ArenaId arena{};
    FreeKind free_kind = FreeKind::Pinned;  // of all free, uncached memory in `range`
    bool has_header = false;                // before `first`
    bool may_be_nested = false;
    std::uint64_t first = 0;
    std::uint64_t stride = 0;
    std::uint64_t trailer_bytes = 0;  // at the end of each slot; not usable by the program
    std::vector<Slot> slots;
    std::vector<std::uint32_t> offsets;  // of each block in its slot; empty if they are all 0

    /// Keeps the vectors' memory.
    void reset();
    /// Divides `range` into slots. False if they do not fit.
    bool cut(std::uint64_t first_slot, std::uint64_t slot_bytes, std::uint64_t count, Slot state);
    /// The slot that holds `address`, or null.
    Slot* slot_at(std::uint64_t address) {
        return address - first < slots.size() * stride ? &slots[(address - first) / stride] : nullptr;
    }
    /// Call before following free lists of `free_count` slots: if they touch most pages, one large read is faster.
    void prefetch(TableReader& reader, std::uint64_t free_count) const;

    /// Sets the slots on a free list to `state`, and returns their number. Returns nothing if the list leads to
    /// anything but a used slot, or loops.
    template <typename Next>
    std::optional<std::uint64_t> mark_list(std::uint64_t head, Slot state, Next next) {
        std::uint64_t count = 0;
        for (std::optional<std::uint64_t> node = head; node != 0; node = next(*node), count++) {
            Slot* slot = node ? slot_at(*node) : nullptr;
            if (slot == nullptr || *slot != Slot::Used || first + (slot - slots.data()) * stride != *node) return {};
            *slot = state;
        }
        return count;
    }
};

enum class ReadStatus : std::uint8_t {
    Sound,
    Absent,  // the heap has no slab there
    Torn,    // inconsistent; `range` is set if it is known
};

/// The blocks in thread caches, which the slabs' records count as used.
struct Caches {
    // Beyond either limit, cached blocks count as used.
    static constexpr std::size_t kMaxThreads = 1 << 15;
    static constexpr std::size_t kMaxBlocks = 1 << 22;

    std::vector<std::uint64_t> blocks;
    std::vector<std::uint64_t> own_blocks;  // blocks with the allocator's own data, by any address in each
    std::vector<AddressRange> tables;
};

class SlabWalk;

class SlabHeap : public HeapLayout {
  public:
    void walk(MemoryReader& memory, HeapVisitor& visitor) final;
    /// False for an allocator that is loaded and initialised, while the program allocates from another.
    bool is_in_use(MemoryReader& memory);

  protected:
    /// Tells `walk` of every slab, in order of address, and of the tables.
    virtual void list_slabs(TableReader& reader, SlabWalk& walk) = 0;
    /// `address` is one that list_slabs gave.
    virtual ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) = 0;
    /// Called first in each walk.
    virtual Caches read_caches(TableReader& /*reader*/) { return {}; }

  private:
    friend class SlabWalk;

    Caches sorted_caches(TableReader& reader);
    ReadStatus read_settled(TableReader& reader, std::uint64_t address, const Caches& caches, Slab& slab);
};

using Heaps = std::vector<std::unique_ptr<HeapLayout>>;

/// Adds `heap` if it is not null and is in use.
void add_heap(Heaps& heaps, std::unique_ptr<SlabHeap> heap, MemoryReader& memory);

/// Whether `bytes` of free memory are large enough for advice, both absolutely and as a share of the heap.
bool is_worth_advice(std::uint64_t bytes, const HeapTotals& totals);

}  // namespace heaptap
