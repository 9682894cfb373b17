#include "heap/census/pointers.h"

#include <cstring>

#include "system/arch/cpu.h"

namespace heaptap::census {
namespace {

using Band = PointerFinder::Band;

constexpr unsigned kBandShift = 16;
constexpr std::size_t kMaxBands = 4;
constexpr std::size_t kWordsOfPiece = 64;

/// Joins the ranges across their narrowest gaps.
std::vector<std::array<Band, 2>> bands_of(std::vector<AddressRange> ranges) {
    constexpr std::uint64_t kNarrowGap = std::uint64_t{1} << 36U;
    sort_by_start(ranges);
    std::vector<std::uint64_t> gaps(kMaxBands, kNarrowGap);
    for (std::size_t at = 1; at < ranges.size(); at++)
        gaps.push_back(ranges[at].start - std::min(ranges[at].start, ranges[at - 1].end));
    std::ranges::sort(gaps, std::greater());
    std::vector<AddressRange> joined;
    for (const AddressRange range : ranges) {
        if (joined.empty() || range.start > joined.back().end + gaps[kMaxBands - 1]) joined.push_back(range);
        joined.back().end = std::max(joined.back().end, range.end);
    }
    const auto band = [&](std::size_t at) {
        const AddressRange range = joined[std::min(at, joined.size() - 1)];
        const std::uint64_t span = std::min<std::uint64_t>((size_of(range) >> kBandShift) + 1, UINT32_MAX);
        return Band{static_cast<std::uint32_t>(range.start >> kBandShift), static_cast<std::uint32_t>(span)};
    };
    std::vector<std::array<Band, 2>> pairs;
    for (std::size_t at = 0; at < joined.size(); at += 2) pairs.push_back({band(at), band(at + 1)});
    return pairs;
}

using Halves = std::uint32_t __attribute__((vector_size(kVectorBytes)));  // of words
using Whole = std::uint64_t __attribute__((vector_size(kVectorBytes)));

// A packed pointer that ends in a word has its bits 16 to 47 at one of seven offsets from it, from -5 to 1. Each half
// of a word tests four offsets, less the one at which an aligned pointer has those bits.
HEAPTAP_VECTORISED bool is_near_packed(const std::uint64_t* piece, std::array<Band, 2> bands) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(piece);
    Whole found{};
    for (std::size_t at = 0; at < 8 * kWordsOfPiece; at += kVectorBytes) {
#pragma GCC unroll 4
        for (std::size_t back = 2; back <= 5; back++) {
            Halves bits;
            std::memcpy(&bits, bytes + at - back, sizeof bits);
            const auto near = reinterpret_cast<Whole>((bits - bands[0].first <= bands[0].span) |
                                                      (bits - bands[1].first <= bands[1].span));
            found |= back == 2 ? near << 32U : near;
        }
    }
    std::uint64_t any = 0;
    for (std::size_t lane = 0; lane < kVectorBytes / 8; lane++) any |= found[lane];
    return any != 0;
}

}  // namespace

PointerFinder::PointerFinder(const BlockIndex& blocks) : blocks_(blocks), bands_(bands_of(blocks.surroundings())) {}

void PointerFinder::add_packed(Words words, std::uint64_t before, std::size_t first, std::size_t end) {
    constexpr std::uint64_t kOnes = 0x0101010101010101;
    const AddressRange extent = blocks_.extent();
    for (std::size_t index = first; index < end; index++) {
        const std::uint64_t word = words[index];
        const std::uint64_t low = index == 0 ? before : words[index - 1];
        // The top byte of a packed pointer is zero.
        if (((word - kOnes) & ~word & kOnes << 7U) == 0 || (low | word) == 0) continue;
#pragma GCC unroll 7
        for (unsigned shift = 8; shift < 64; shift += 8) {
            const std::uint64_t value = low >> shift | word << (64 - shift);
            if (value - extent.start < size_of(extent) && value % 8 == 0 && blocks_.may_point_in(value))
                packed_.push_back({value, Pointer::Form::Packed, static_cast<std::uint32_t>(index)});
        }
    }
}

Pointers PointerFinder::find(Words words, std::uint64_t before) {
    if (sums_.size() <= words.size()) {
        sums_.resize(words.size() + 1);
        flagged_.resize(words.size() + 1);
    }
    // Without a branch, which would be mispredicted for most pointers.
    const std::uint8_t* zones = blocks_.zones();
    std::uint64_t* sums = sums_.data() + 1;
    std::uint32_t* flagged_end = flagged_.data();
    std::uint64_t sum = 0;
#pragma GCC unroll 8
    for (std::size_t index = 0; index < words.size(); index++) {
        const std::uint64_t word = words[index];
        sums[index] = sum += word;
        *flagged_end = index;
        flagged_end += zones[BlockIndex::zone_of(word)] & static_cast<std::uint8_t>(word >= BlockIndex::kLowestAddress);
    }
    found_.resize(flagged_end - flagged_.data());
    for (std::size_t at = 0; at < found_.size(); at++)
        found_[at] = {words[flagged_[at]], Pointer::Form::Plain, flagged_[at]};

    packed_.clear();
    // The vector test reads the bytes before a piece, so the first word is left to the slow way.
    std::size_t done = std::min<std::size_t>(1, words.size());
    add_packed(words, before, 0, done);
    for (; done + kWordsOfPiece <= words.size(); done += kWordsOfPiece) {
        if (std::ranges::any_of(bands_, [&](const auto& pair) { return is_near_packed(&words[done], pair); }))
            add_packed(words, before, done, done + kWordsOfPiece);
    }
    add_packed(words, before, done, words.size());
    if (packed_.empty()) return found_;
    merged_.clear();
    std::ranges::merge(packed_, found_, std::back_inserter(merged_), {}, &Pointer::word, &Pointer::word);
    return merged_;
}

}  // namespace heaptap::census
