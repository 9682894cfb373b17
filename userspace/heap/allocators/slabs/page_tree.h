#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "heap/allocators/slabs/slab_walk.h"

namespace heaptap {

/// A radix tree from a page number to its slab's record, as in jemalloc, gperftools and mimalloc 3. The first word of a
/// leaf entry is 0 where there is no slab.
struct PageTree {
    struct Leaf {
        std::uint64_t place;
        std::uint64_t first_address;  // the lowest address that the leaf covers
    };

    std::uint64_t root = 0;
    unsigned root_bits = 0;
    unsigned middle_bits = 0;  // 0 in a tree of two levels
    unsigned leaf_bits = 0;
    unsigned page_bits = 0;
    unsigned entry_bytes = 8;

    [[nodiscard]] std::uint64_t page_bytes() const { return std::uint64_t{1} << page_bits; }
    [[nodiscard]] std::uint64_t leaf_bytes() const { return std::uint64_t{entry_bytes} << leaf_bits; }
    [[nodiscard]] AddressRange root_range() const { return {root, root + (std::uint64_t{8} << root_bits)}; }
    [[nodiscard]] std::uint64_t root_index(std::uint64_t address) const;
    [[nodiscard]] std::uint64_t middle_index(std::uint64_t address) const;
    [[nodiscard]] std::uint64_t leaf_index(std::uint64_t address) const;

    /// Where the entry for `address` is, or 0 if it has no leaf.
    [[nodiscard]] std::uint64_t entry_place(TableReader& reader, std::uint64_t address) const;
    /// The first word of that entry, or 0.
    [[nodiscard]] std::uint64_t entry(TableReader& reader, std::uint64_t address) const;
    /// In order of address.
    [[nodiscard]] std::vector<Leaf> leaves(TableReader& reader) const;
    /// Calls `visit(page, entry)` for each entry in use that `walk` has not passed, and reports the tree as a table.
    void list(TableReader& reader, SlabWalk& walk, const std::function<void(AddressRange, std::uint64_t)>& visit) const;
};

}  // namespace heaptap
