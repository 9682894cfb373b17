// Picks out the words that may be pointers into a heap.
#pragma once

#include "heap/census/graph.h"
#include "heap/census/word_reader.h"

namespace heaptap::census {

/// Calls `visit` with each candidate and the index of the word in which it ends. Returns the sum of the words. `before`
/// is the word that precedes `words`, since a packed pointer straddles two words.
template <typename Visit>
std::uint64_t for_each_pointer(const BlockIndex& blocks, std::uint64_t before, Words words, const Visit& visit) {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    const AddressRange extent = blocks.extent();
    std::uint64_t sum = 0;
    for (std::size_t at = 0; at < words.size(); at++) {
        const std::uint64_t word = words[at];
        const std::uint64_t low = std::exchange(before, word);
        sum += word;
        // The top byte of a packed pointer is zero.
        const bool has_zero_byte = ((word - kOnes) & ~word & kOnes << 7U) != 0;
        if (has_zero_byte && (low | word) != 0) {
#pragma GCC unroll 7
            for (unsigned shift = 8; shift < 64; shift += 8) {
                const std::uint64_t value = low >> shift | word << (64 - shift);
                if (value - extent.start >= size_of(extent)) [[likely]] {
                    continue;
                }
                if (blocks.may_point_in(value) && value % 8 == 0) visit(Pointer{value, Pointer::Form::Packed}, at);
            }
        }
        if (blocks.may_point_in(word) && word != 0) [[unlikely]] {
            visit(Pointer{word}, at);
        }
    }
    return sum;
}

}  // namespace heaptap::census
