#include "tracer/liveness/glibc_chunks.h"

#include "process/memory.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kPreviousInUse = 1;
constexpr std::uint64_t kMapped = 2;
constexpr std::uint64_t kFlagBits = 7;
constexpr std::uint64_t kSmallestChunk = 32;
constexpr std::uint64_t kLargestCachedChunk = 1040;

struct Chunk {
    std::uint64_t previous_size;  // only while the chunk before is free
    std::uint64_t size_and_flags;
    std::uint64_t first_word;

    [[nodiscard]] std::uint64_t size() const { return size_and_flags & ~kFlagBits; }
};
constexpr std::uint64_t kHeaderBytes = 16;

std::uint64_t size_field(Pid thread, std::uint64_t chunk) {
    return read_value<std::uint64_t>(thread, chunk + 8).value_or(0);
}

/// A chunk in a thread's cache or a fast bin keeps its headers, but its first word links to the next of its size,
/// masked with its own address.
bool is_on_cache_list(Pid thread, std::uint64_t address, const Chunk& chunk) {
    constexpr unsigned kMaskShift = 12;
    const std::uint64_t next = chunk.first_word ^ (address >> kMaskShift);
    if (next == 0) return true;
    // A plain pointer or a small number unmasks to somewhere else than a heap, except in a heap at a low address.
    if (next % kHeaderBytes != 0 || chunk.first_word == 0 || address >> 32 == 0) return false;
    const auto same_size = [&](std::uint64_t other) {
        return (size_field(thread, other) & ~kFlagBits) == chunk.size();
    };
    return same_size(next) || same_size(next - kHeaderBytes);
}

bool headers_say_in_use(Pid thread, std::uint64_t address, std::uint64_t size) {
    const std::uint64_t start = address - kHeaderBytes;
    const auto chunk = read_value<Chunk>(thread, start);
    if (!chunk || chunk->size() < size) return false;
    if ((chunk->size_and_flags & kMapped) != 0) return true;

    // A remainder too small to be a chunk of its own stays attached.
    const std::uint64_t needed = std::max(kSmallestChunk, (size + 8 + 15) & ~std::uint64_t{15});
    if (chunk->size() < needed || chunk->size() > needed + 2 * kSmallestChunk) return false;
    if ((size_field(thread, start + chunk->size()) & kPreviousInUse) == 0) return false;
    // A chunk that merged into the one before leaves its own header as it was, but that one has grown over it.
    if ((chunk->size_and_flags & kPreviousInUse) == 0 &&
        (size_field(thread, start - chunk->previous_size) & ~kFlagBits) != chunk->previous_size) {
        return false;
    }
    return chunk->size() > kLargestCachedChunk || !is_on_cache_list(thread, address, *chunk);
}

}  // namespace

Inspection::Verdict judge_glibc_chunk(Pid thread, std::uint64_t address, std::uint64_t size) {
    // The process runs on, and may have been halfway through changing a neighbour.
    constexpr int kLooks = 2;
    for (int look = 0; look < kLooks; look++) {
        if (!headers_say_in_use(thread, address, size)) continue;
        return size < kLargestCachedChunk ? Inspection::Verdict::MarksItsFrees : Inspection::Verdict::Allocated;
    }
    return Inspection::Verdict::Freed;
}

}  // namespace heaptap
