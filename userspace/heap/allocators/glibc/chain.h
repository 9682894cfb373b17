// Follows the sizes from one chunk to the next, while the process splits and merges them.
//
// After an invalid header, the walk steps back and reads again. If that fails too, it searches for six valid chunks in
// a row, and reports the gap as unreadable. Memory that the program took with `sbrk` is also reported as unreadable.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "heap/allocators/glibc/arenas.h"
#include "heap/allocators/glibc/format.h"

namespace heaptap::glibc {

/// A copy of the memory around the last header. It grows while chunks are small, and shrinks while they are large.
class ChunkWindow {
  public:
    explicit ChunkWindow(MemoryReader& memory) : memory_(memory), bytes_(kMaxBytes) {}

    /// Unreadable memory reads as zero.
    Header header(std::uint64_t address) {
        if (!holds(address)) move_to(address);
        return copy_of(address);
    }
    /// Like `header`, but does not move the window.
    Header peek(std::uint64_t address);
    [[nodiscard]] bool holds(std::uint64_t address) const { return address - start_ < headers_end_; }
    void forget() { headers_end_ = 0; }
    [[nodiscard]] MemoryReader& memory() const { return memory_; }

  private:
    static constexpr std::uint64_t kMaxBytes = 1 << 17;

    [[nodiscard]] Header copy_of(std::uint64_t address) const {
        Header header;
        std::memcpy(static_cast<void*>(&header), &bytes_[address - start_], sizeof header);
        return header;
    }
    void move_to(std::uint64_t address);

    MemoryReader& memory_;
    std::vector<std::byte> bytes_;
    std::uint64_t start_ = 0;
    std::uint64_t headers_end_ = 0;  // the first offset at which no whole header fits
};

/// One chunk, a fencepost, or an unreadable stretch.
class Piece {
  public:
    enum class State : std::uint8_t { Used, Free, Top, Fence, Unreadable };

    Piece(std::uint64_t size, State state) : bits_(size | static_cast<std::uint64_t>(state)) {}
    [[nodiscard]] std::uint64_t size() const { return bits_ & ~Header::kFlags; }
    [[nodiscard]] State state() const { return static_cast<State>(bits_ & Header::kFlags); }
    bool operator==(const Piece&) const = default;

  private:
    std::uint64_t bits_;
};

/// Appends the pieces of `segment` from the chunk at `address`, until the segment ends or there are `max_pieces`.
/// Returns where they end.
std::uint64_t read_pieces(ChunkWindow& window, const Segment& segment, std::uint64_t address,
                          std::vector<Piece>& pieces, std::size_t max_pieces);

/// The end of the chain of chunks from `range.start`: a fencepost, the top chunk, or where a long chain breaks.
std::optional<std::uint64_t> end_of_chain(ChunkWindow& window, AddressRange range, std::uint64_t top_field);

}  // namespace heaptap::glibc
