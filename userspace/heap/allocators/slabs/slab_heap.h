// What the allocators share that cut runs of pages into blocks of one size. Each says how to find and read such a run;
// the retries, the order and the reports are here.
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
    Table,   // the allocator took it for itself
    Nested,  // it holds a smaller slab
};

/// jemalloc's extent, gperftools' span, mimalloc's page, musl's group or pymalloc's pool. A large block is a slab of
/// one slot, and a free run of pages has none.
struct Slab {
    static constexpr std::uint64_t kMaxSlots = 1 << 16;

    AddressRange range;
    ArenaId arena{};
    FreeKind free_kind = FreeKind::Pinned;  // of all in `range` that is free and not cached
    bool has_header = false;                // before `first`
    bool may_be_nested = false;
    std::uint64_t first = 0;
    std::uint64_t stride = 0;
    std::uint64_t trailer_bytes = 0;  // at the end of each slot, that the program may not use
    std::vector<Slot> slots;
    std::vector<std::uint32_t> offsets;  // of each block in its slot; empty if they are all 0

    /// Keeps the vectors' memory.
    void reset();
    /// False if they do not fit in `range`.
    bool cut(std::uint64_t first_slot, std::uint64_t slot_bytes, std::uint64_t count, Slot state);
    /// The slot that holds `address`, or null.
    Slot* slot_at(std::uint64_t address) {
        return address - first < slots.size() * stride ? &slots[(address - first) / stride] : nullptr;
    }
    /// Before following lists of `free_count` slots: if most pages will be read, one read is quicker.
    void prefetch(TableReader& reader, std::uint64_t free_count) const;

    /// Gives `state` to the used slots on a list, and counts them. Nothing if the list leaves them, or loops.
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

enum class Reading : std::uint8_t {
    Sound,
    Absent,  // the heap has no slab there
    Torn,    // `range` is set if that much is sure
};

/// What threads hold back, which the slabs' own records call used.
struct Caches {
    // Past either of these two, cached blocks count as used.
    static constexpr std::size_t kMaxThreads = 1 << 15;
    static constexpr std::size_t kMaxBlocks = 1 << 22;

    std::vector<std::uint64_t> blocks;
    std::vector<std::uint64_t> own_blocks;  // any address in each
    std::vector<AddressRange> tables;
};

class SlabWalk;

class SlabHeap : public HeapLayout {
  public:
    void walk(MemoryReader& memory, HeapVisitor& visitor) final;
    /// False for an allocator that is loaded and set up, while the program's blocks go to another.
    bool is_in_use(MemoryReader& memory);

  protected:
    /// Tells `walk` of every slab, in order of address, and of the tables.
    virtual void list_slabs(TableReader& reader, SlabWalk& walk) = 0;
    /// `address` is one that list_slabs gave.
    virtual Reading read_slab(TableReader& reader, std::uint64_t address, Slab& slab) = 0;
    /// Called first in each walk.
    virtual Caches read_caches(TableReader& /*reader*/) { return {}; }

  private:
    friend class SlabWalk;

    Caches sorted_caches(TableReader& reader);
    Reading read_settled(TableReader& reader, std::uint64_t address, const Caches& caches, Slab& slab);
};

using Heaps = std::vector<std::unique_ptr<HeapLayout>>;

/// Adds it if it is not null, and in use.
void add_heap(Heaps& heaps, std::unique_ptr<SlabHeap> heap, MemoryReader& memory);

/// Whether `bytes` of free memory are enough, in themselves and beside the rest, to give advice about.
bool is_worth_advice(std::uint64_t bytes, const HeapTotals& totals);

}  // namespace heaptap
