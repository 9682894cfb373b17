// The pointers into the heaps from outside them, gathered by variable, stack or mapping, and ranked.
#pragma once

#include <map>
#include <vector>

#include "heap/census/graph.h"

namespace heaptap::census {

/// How strongly a root suggests ownership. Each rank gets only the blocks that the earlier ranks did not reach.
enum class Rank : std::uint8_t {
    Program,  // globals of the program and its runtime, and a garbage-collected heap
    ThreadLocal,
    Mapping,
    Stack,
    Library,
    Borrowed,  // a stack word that may be dead or a cursor: its thread is running, or it points into a chain
    Kernel,
    Unsure,    // memory that may be part of a heap, free parts included
    CLibrary,  // its buffers are seldom initialised, and so are full of stale words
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

    std::vector<RootSet> sets;  // several may share a key. The last two have no words: Unsampled, and Collector
    FlatArray<RootWord> words;
    /// The blocks that dead words just below a stack pointer point at, sorted. A register may still hold the pointer.
    std::vector<BlockId> once_on_stack;
};

/// The starts and ends of globals without a symbol, as earlier looks guessed them.
using GuessedVariables = std::map<std::uint64_t, std::uint64_t>;

/// The words from all readings of the roots. They become edges only after the last walk has found their blocks.
class RootReadings {
  public:
    struct [[gnu::packed, gnu::aligned(4)]] Word {
        std::uint64_t value;
        std::uint64_t address;  // 0 in a register or the kernel
        Pointer::Form form;
    };
    struct Area {
        Key key{};  // unused for globals, which get a key per variable
        Root root;
        Rank rank{};
        std::size_t first_word = 0;
        std::size_t end_word = 0;
    };

    explicit RootReadings(MemoryBudget& budget) : words_(budget) {}

    /// Adds the words that no earlier reading had, and returns their number.
    std::size_t read(const Pass& pass, const BlockIndex& blocks, std::span<const AddressRange> unreadable,
                     const AddressSpace& space);
    [[nodiscard]] Roots resolve(const Pass& pass, const BlockIndex& blocks, const Graph& graph,
                                GuessedVariables& guessed) const;
    /// The strongest roots' first.
    [[nodiscard]] std::vector<std::uint64_t> values_by_rank() const;
    /// Hidden::Nothing if any one reading saw all roots.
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
