// The chunk, as malloc/malloc.c has laid it out on 64-bit machines since glibc 2.3.
#pragma once

#include <algorithm>
#include <cstdint>

#include "heap/allocators/size_classes.h"

namespace heaptap::glibc {

constexpr std::uint64_t kWord = 8;
constexpr std::uint64_t kHeader = 16;  // also the alignment
constexpr std::uint64_t kSmallestChunk = 32;

struct Header {
    static constexpr std::uint64_t kPreviousInUse = 1;
    static constexpr std::uint64_t kMapped = 2;
    static constexpr std::uint64_t kOtherArena = 4;
    static constexpr std::uint64_t kFlags = 7;

    std::uint64_t previous_size = 0;  // only while the chunk before is free
    std::uint64_t size_and_flags = 0;

    [[nodiscard]] std::uint64_t size() const { return size_and_flags & ~kFlags; }
    [[nodiscard]] bool has(std::uint64_t flag) const { return (size_and_flags & flag) != 0; }
    /// Whether the header is valid for a chunk of an arena.
    [[nodiscard]] bool is_plausible() const { return !has(kMapped | kWord) && size() >= kSmallestChunk; }
    /// Fenceposts: two chunks of 16 bytes end a stretch of memory that the arena could not extend.
    [[nodiscard]] bool is_fence() const { return size() == kHeader && !has(kMapped); }
};

/// The size of the chunk that holds a request, with its 8-byte header.
constexpr std::uint64_t chunk_size(std::uint64_t request) {
    return std::max(kSmallestChunk, round_up(request + kWord, kHeader));
}

}  // namespace heaptap::glibc
