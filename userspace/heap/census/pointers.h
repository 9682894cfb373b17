// Picks out the words that may be pointers into a heap.
#pragma once

#include "heap/census/blocks.h"
#include "heap/census/word_reader.h"

namespace heaptap::census {

/// A word that may be a pointer.
struct Pointer {
    enum class Form : std::uint8_t { Plain, Weak, Packed };

    std::uint64_t value = 0;
    Form form = Form::Plain;
    std::uint32_t word = 0;  // in which it ends, among those that were searched
};

using Pointers = std::span<const Pointer>;

class PointerFinder {
  public:
    explicit PointerFinder(const BlockIndex& blocks);

    /// In order, and valid until the next call. `words` are one window of a WordReader at most. `before` is the word
    /// that precedes them, since a packed pointer straddles two.
    Pointers find(Words words, std::uint64_t before = 0);

    /// Of the words from `first` to `end` of the last call.
    [[nodiscard]] std::uint64_t sum_of(std::size_t first, std::size_t end) const { return sums_[end] - sums_[first]; }

    /// Bits 16 to 47 of the addresses in one part of the address space.
    struct Band {
        std::uint32_t first = 0;
        std::uint32_t span = 0;
    };

  private:
    void add_packed(Words words, std::uint64_t before, std::size_t first, std::size_t end);

    const BlockIndex& blocks_;
    std::vector<std::array<Band, 2>> bands_;
    std::vector<std::uint64_t> sums_;  // of all words before each
    std::vector<std::uint32_t> flagged_;
    std::vector<Pointer> packed_;
    std::vector<Pointer> found_;
    std::vector<Pointer> merged_;
};

/// Removes from `pointers` those that end before the word `end`, and returns those of them that lie wholly after the
/// start of the word `first`.
inline Pointers take_pointers(Pointers& pointers, std::size_t first, std::size_t end) {
    const Pointer* from = pointers.data();
    const Pointer* const last = from + pointers.size();
    while (from != last && from->word < first + (from->form == Pointer::Form::Packed ? 1 : 0)) from++;
    const Pointer* to = from;
    while (to != last && to->word < end) to++;
    pointers = {to, last};
    return {from, to};
}

}  // namespace heaptap::census
