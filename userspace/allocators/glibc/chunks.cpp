#include "allocators/glibc/chunks.h"

#include "allocators/size_classes.h"

namespace heaptap::glibc {
namespace {

constexpr std::uint64_t kPreviousInUse = 1;
constexpr std::uint64_t kMapped = 2;
constexpr std::uint64_t kFlagBits = 7;
constexpr std::uint64_t kMinChunk = 32;
constexpr std::uint64_t kMaxCachedChunk = 1040;

struct Chunk {
    std::uint64_t previous_size;  // only while the chunk before is free
    std::uint64_t size_and_flags;
    std::uint64_t first_word;

    [[nodiscard]] std::uint64_t size() const { return size_and_flags & ~kFlagBits; }
};
constexpr std::uint64_t kHeaderBytes = 16;

std::uint64_t size_field(MemoryReader& memory, std::uint64_t chunk) {
    return memory.value_at<std::uint64_t>(chunk + 8).value_or(0);
}

/// A chunk in a thread's cache or a fast bin keeps its headers, but its first word links to the next of its size,
/// masked with its own address.
bool is_on_cache_list(MemoryReader& memory, std::uint64_t address, const Chunk& chunk) {
    constexpr unsigned kMaskShift = 12;
    const std::uint64_t next = chunk.first_word ^ (address >> kMaskShift);
    if (next == 0) return true;
    // A plain pointer or a small number unmasks to somewhere else than a heap, except in a heap at a low address.
    if (next % kHeaderBytes != 0 || chunk.first_word == 0 || address >> 32 == 0) return false;
    const auto same_size = [&](std::uint64_t other) {
        return (size_field(memory, other) & ~kFlagBits) == chunk.size();
    };
    return same_size(next) || same_size(next - kHeaderBytes);
}

bool headers_say_in_use(MemoryReader& memory, std::uint64_t address, std::uint64_t size) {
    const std::uint64_t start = address - kHeaderBytes;
    const auto chunk = memory.value_at<Chunk>(start);
    if (!chunk || chunk->size() < size) return false;
    if ((chunk->size_and_flags & kMapped) != 0) return true;

    // A remainder too small to be a chunk of its own stays attached.
    const std::uint64_t needed = chunk_size(size);
    if (chunk->size() < needed || chunk->size() > needed + 2 * kMinChunk) return false;
    if ((size_field(memory, start + chunk->size()) & kPreviousInUse) == 0) return false;
    // A chunk that merged into the one before leaves its own header as it was, but that one has grown over it.
    if ((chunk->size_and_flags & kPreviousInUse) == 0 &&
        (size_field(memory, start - chunk->previous_size) & ~kFlagBits) != chunk->previous_size) {
        return false;
    }
    return chunk->size() > kMaxCachedChunk || !is_on_cache_list(memory, address, *chunk);
}

}  // namespace

Inspection::Verdict ChunkJudge::judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) {
    // The process runs on, and may have been halfway through changing a neighbour.
    constexpr int kLooks = 2;
    for (int look = 0; look < kLooks; look++) {
        if (!headers_say_in_use(memory, address, size)) continue;
        return size < kMaxCachedChunk ? Inspection::Verdict::MarksItsFrees : Inspection::Verdict::Allocated;
    }
    return Inspection::Verdict::Freed;
}

}  // namespace heaptap::glibc
