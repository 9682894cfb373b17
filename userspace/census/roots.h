// The pointers into the heaps from outside them, gathered by variable, stack or mapping.
#pragma once

#include <map>
#include <vector>

#include "census/graph.h"
#include "census/territory.h"

namespace heaptap::census {

struct RootWord {
    std::uint32_t index;  // in words from its root's address
    Edge edge;
};

struct RootSet {
    Key key{};
    Root root;  // at its start
    std::size_t first_word = 0;
    std::size_t end_word = 0;
};

struct Roots {
    explicit Roots(MemoryBudget& budget) : words(budget) {}

    std::vector<RootSet> sets;  // several may have one key
    FlatArray<RootWord> words;
    /// Sorted: the blocks that words just below a stack pointer point at. A register may have the same value.
    std::vector<BlockId> once_on_stack;
};

/// The starts and ends of globals without a symbol, as earlier looks guessed them.
using GuessedVariables = std::map<std::uint64_t, std::uint64_t>;

void find_roots(const Pass& pass, const BlockIndex& blocks, std::span<const AddressRange> unreadable,
                const Territory& territory, GuessedVariables& guessed, Roots& roots);

}  // namespace heaptap::census
