// The pointers into the heaps from outside them, gathered by variable, stack or mapping, and ranked.
#pragma once

#include <map>
#include <vector>

#include "heap/census/graph.h"

namespace heaptap::census {

/// How much a root says of who owns a block. Each rank gets only the blocks that those before it leave.
enum class Rank : std::uint8_t {
    Program,  // its variables, its runtime's, and a collected heap
    ThreadLocal,
    Mapping,
    Stack,
    Library,
    Borrowed,  // a stack's word that may be dead or a cursor: its thread runs, or it points into a chain
    Kernel,
    Unsure,    // memory that may be part of a heap, free parts included
    CLibrary,  // whose buffers are seldom initialised, and so are full of stale words
    Weak,      // also the allocator's own variables
};

Rank rank_of_module(std::string_view path);

struct RootWord {
    std::uint32_t index;  // in words from its root's address
    Edge edge;
};

struct RootSet {
    Key key{};
    Root root;  // at its start
    Rank rank{};
    std::size_t first_word = 0;
    std::size_t end_word = 0;
};

struct Roots {
    explicit Roots(MemoryBudget& budget) : words(budget) {}

    std::vector<RootSet> sets;  // several may have one key. The last is the collector's, without words
    FlatArray<RootWord> words;
    /// Sorted: the blocks that words just below a stack pointer point at. A register may have the same value.
    std::vector<BlockId> once_on_stack;
};

/// The starts and ends of globals without a symbol, as earlier looks guessed them.
using GuessedVariables = std::map<std::uint64_t, std::uint64_t>;

/// The words of all readings of the roots. They become edges only after the last walk, which knows their blocks.
class RootReadings {
  public:
    struct [[gnu::packed, gnu::aligned(4)]] Word {
        std::uint64_t value;
        std::uint64_t address;  // 0 in a register or the kernel
        Pointer::Form form;
    };
    struct Area {
        Key key{};  // unless it has global variables
        Root root;
        Rank rank{};
        std::size_t first_word = 0;
        std::size_t end_word = 0;
    };

    explicit RootReadings(MemoryBudget& budget) : words_(budget) {}

    /// Keeps the words that no earlier reading had, and returns how many those are.
    std::size_t read(const Pass& pass, const BlockIndex& blocks, std::span<const AddressRange> unreadable,
                     const AddressSpace& space);
    [[nodiscard]] Roots resolve(const Pass& pass, const BlockIndex& blocks, const Graph& graph,
                                GuessedVariables& guessed) const;
    /// Nothing if one reading saw all roots.
    [[nodiscard]] Hidden hidden() const { return hidden_.value_or(Hidden::Nothing); }

  private:
    class Reader;

    std::vector<Area> areas_;
    FlatArray<Word> words_;
    std::size_t first_of_last_reading_ = 0;  // in `words_`
    std::vector<std::uint64_t> below_stacks_;
    std::optional<Hidden> hidden_;
};

}  // namespace heaptap::census
