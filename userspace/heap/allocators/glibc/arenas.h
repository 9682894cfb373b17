// Finds glibc's arenas by their shape, and the segments of memory that they have carved into chunks.
//
// The main arena lies in the `.data` of the C library or of a static program. Its last bin is never used, so it points
// at itself, and the ring of arenas leads back to the arena's start, which gives the offsets of its fields. The main
// heap is given by `mp_.sbrk_base` and `system_mem`; once `brk` has failed, page starts are tried for a chain of
// chunks. Another arena's heaps are found by the header at the aligned address below its top chunk, which links to the
// previous heap.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "heap/allocators/heap_layout.h"

namespace heaptap::glibc {

/// The facts about the main arena that are constant while the process lives.
struct MainArena {
    std::uint64_t address = 0;
    std::uint64_t bins_offset = 0;  // in struct malloc_state, where the fields before the bins have changed twice
    std::uint64_t state_bytes = 0;
    std::optional<std::uint64_t> mapped_count_address;  // of mp_.n_mmaps

    [[nodiscard]] std::uint64_t top_offset() const { return bins_offset - 16; }
};

struct Arena {
    std::uint64_t address = 0;
    std::uint64_t top = 0;
    std::uint64_t system_bytes = 0;
    bool is_contiguous = true;
};

/// A contiguous run of chunks.
struct Segment : AddressRange {
    std::uint64_t first_chunk = 0;
    std::uint64_t reserved_end = 0;  // the end of the address space reserved for it to grow into
    ArenaId arena{};
    std::uint64_t top_field = 0;  // the address of its arena's pointer to the top chunk
};

/// One for each copy of glibc whose malloc has taken memory.
std::vector<MainArena> find_main_arenas(MemoryReader& memory);
/// The main one first.
std::vector<Arena> read_arenas(MemoryReader& memory, const MainArena& main);
/// In order of address, and without overlaps.
std::vector<Segment> find_segments(MemoryReader& memory, const MainArena& main, const std::vector<Arena>& arenas);

/// The private anonymous ranges outside all of the sorted `segments`, smallest first.
std::vector<AddressRange> anonymous_ranges(MemoryReader& memory, const std::vector<Segment>& segments);

}  // namespace heaptap::glibc
