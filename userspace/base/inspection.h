// What the allocators tell the ledger about a block.
#pragma once

#include <array>
#include <cstdint>

namespace heaptap {

/// A short hash of each of a block's first words, 0 for a zero word. Contents are never kept.
using Fingerprint = std::array<std::uint16_t, 8>;

/// What a look at the process's memory says of one block.
struct Inspection {
    enum class Verdict : std::uint8_t {
        Allocated,      // the allocator has a block of this size here, though perhaps a later one
        Freed,          // it has not
        MarksItsFrees,  // unknown, except that a free would have overwritten the first word
        Unknown,
        ProcessGone,  // nothing could be read, so what was known of the block stands
    };
    Verdict verdict = Verdict::Unknown;
    Fingerprint fingerprint{};
};

}  // namespace heaptap
