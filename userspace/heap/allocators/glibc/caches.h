// The lists of freed chunks whose headers still say that they are in use: thread caches and fast bins.
//
// A thread's cache (tcache) is recognised as a chunk of the right size whose counts and lists agree. Its links may be
// plain, or masked by safe-linking.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "heap/allocators/glibc/arenas.h"

namespace heaptap::glibc {

/// Whether a thread's cache, which is itself a chunk, has this size in some version.
constexpr bool is_size_of_thread_cache(std::uint64_t size) { return size == 0x250 || size == 0x290 || size == 0x300; }

/// Collects the header addresses of listed chunks, unordered and possibly with duplicates.
class CacheLists {
  public:
    CacheLists(MemoryReader& memory, const std::vector<Segment>& segments) : memory_(memory), segments_(segments) {}

    void add_fast_bins(const MainArena& main, const Arena& arena, std::vector<std::uint64_t>& chunks);
    /// Returns false, and adds nothing, unless the chunk at `address` is a thread's cache that holds something.
    bool add_thread_cache(std::uint64_t address, std::vector<std::uint64_t>& chunks);

  private:
    struct List {
        std::uint64_t head_field = 0;
        std::uint64_t link_offset = 0;  // where in a chunk the links point
        std::uint64_t min_size = 0;
        std::uint64_t max_size = 0;
        std::size_t max_length = 0;
    };
    struct Link {
        std::uint64_t chunk = 0;
        std::uint64_t next = 0;  // as stored
    };

    std::optional<Link> link_at(const List& list, std::uint64_t pointer);
    /// Returns whether it reached the end of the list.
    bool follow_once(const List& list, bool is_masked, std::vector<std::uint64_t>& chunks);
    bool follow(const List& list, std::vector<std::uint64_t>& chunks);

    MemoryReader& memory_;
    const std::vector<Segment>& segments_;
    bool are_links_masked_ = false;  // from 2.32; known once a list has ended in a masked null
};

}  // namespace heaptap::glibc
