// The arithmetic that several allocators' size classes share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "base/address_range.h"

namespace heaptap {

/// Returns nothing if `page_bytes` is 0, which means unknown.
constexpr std::optional<std::uint64_t> round_to_pages(std::uint64_t size, std::uint64_t page_bytes) {
    return page_bytes != 0 ? std::optional(round_up(size, page_bytes)) : std::nullopt;
}

/// A class of 8 bytes, then multiples of `quantum`, then four classes to each doubling. With a quantum of 16 that is 8,
/// 16, 32, ... 128, 160, 192, 224, 256, 320, ...
constexpr std::uint64_t round_to_quarter_doubling(std::uint64_t size, std::uint64_t quantum) {
    return size <= 8 ? 8 : round_up(size, std::max(quantum, std::bit_floor(size - 1) / 4));
}

/// The first of the ascending `classes` that holds `size`.
template <typename Classes>
std::optional<std::uint64_t> first_class_for(const Classes& classes, std::uint64_t size) {
    const auto found = std::lower_bound(classes.begin(), classes.end(), size);
    return found == classes.end() ? std::nullopt : std::optional<std::uint64_t>(*found);
}

}  // namespace heaptap
