#pragma once

#include <cstdint>
#include <vector>

#include "heap/allocators/slabs/slab_heap.h"

namespace heaptap {

/// One pass over a SlabHeap. It joins neighbouring slabs into regions, and reports no byte twice, whatever the tables
/// say.
class SlabWalk {
  public:
    SlabWalk(SlabHeap& heap, TableReader& reader, HeapVisitor& visitor)
        : heap_(&heap), reader_(&reader), visitor_(&visitor) {}

    void run();

    /// Reads and reports the slab at the start of `place`. If even its size cannot be read, `place` is unreadable.
    void visit(AddressRange place);
    /// For pages that belong to no slab.
    void free_pages(AddressRange range, FreeKind kind, ArenaId arena);
    /// For addresses whose part of the page map cannot be read. Reports the mapped ones as unreadable.
    void lost(AddressRange range);
    void table(AddressRange range) { visitor_->table(range); }
    /// Goes back to the lowest address, for free pages that are listed apart from the slabs.
    void start_over();
    /// Everything below this address has been reported.
    [[nodiscard]] std::uint64_t position() const { return region_.end; }

  private:
    struct FreeRun {
        AddressRange range;
        FreeKind kind;
        std::uint64_t size_class;
    };

    void extend_region(AddressRange range, ArenaId arena);
    void add_unreadable(AddressRange range, ArenaId arena, std::string_view reason);
    void add_free(AddressRange range, FreeKind kind, std::uint64_t size_class);
    void add_run(std::size_t index, std::size_t count);
    void add_slab();
    void flush();

    SlabHeap* heap_;
    TableReader* reader_;
    HeapVisitor* visitor_;
    Caches caches_;
    Slab slab_;
    // Buffered until the end of their region is known.
    AddressRange region_;
    ArenaId arena_{};
    std::vector<BlockRun> used_;
    std::vector<FreeRun> free_;
    std::vector<std::pair<AddressRange, std::string_view>> unreadable_;
};

}  // namespace heaptap
