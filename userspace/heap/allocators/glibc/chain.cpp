#include "heap/allocators/glibc/chain.h"

namespace heaptap::glibc {
namespace {

using State = Piece::State;

/// Reads the pieces of one segment, and resynchronises with the chain after an invalid header.
class ChainReader {
  public:
    ChainReader(ChunkWindow& window, const Segment& segment, std::vector<Piece>& pieces)
        : window_(window), segment_(segment), pieces_(pieces), first_piece_(pieces.size()) {}

    std::uint64_t read(std::uint64_t address, std::size_t max_pieces) {
        while (address < segment_.end && pieces_.size() < max_pieces) {
            address = read_plain_chunks(address, max_pieces);
            if (pieces_.size() < max_pieces) address = read_odd_piece(address);
        }
        return address;
    }

  private:
    static constexpr int kMaxRetries = 4;
    static constexpr int kMaxFarReads = 1 << 14;  // in the searches of one segment

    /// Whether the chunk is plausible, and leaves room in the segment for another header.
    [[nodiscard]] bool fits(std::uint64_t address, const Header& header) const {
        return header.is_plausible() && header.size() < segment_.end - address;
    }

    std::uint64_t read_plain_chunks(std::uint64_t address, std::size_t max_pieces) {
        for (Header header = window_.header(address); fits(address, header) && pieces_.size() < max_pieces;) {
            const Header next = window_.header(address + header.size());
            if (!next.is_plausible() && !next.is_fence()) break;
            pieces_.emplace_back(header.size(), next.has(Header::kPreviousInUse) ? State::Used : State::Free);
            address += header.size();
            header = next;
        }
        return address;
    }

    std::uint64_t add(std::uint64_t address, std::uint64_t end, State state) {
        pieces_.emplace_back(end - address, state);
        return end;
    }

    std::uint64_t read_odd_piece(std::uint64_t address) {
        const Header header = window_.header(address);
        const std::uint64_t left = segment_.end - address;
        // A heap ends with a chunk of no size, which a leftover of 16 or 32 bytes may precede.
        if (left <= 3 * kHeader && header.size() < left) return add(address, segment_.end, State::Fence);
        if (header.is_plausible() && header.size() == left) return add(address, segment_.end, State::Top);
        // The segment has grown or shrunk since it was measured.
        const std::uint64_t top = window_.memory().value_at<std::uint64_t>(segment_.top_field).value_or(0);
        const bool has_grown =
            header.is_plausible() && header.size() > left &&
            (address + header.size() <= top ? top - segment_.start < 2 * (segment_.reserved_end - segment_.start)
                                            : (address + header.size()) % system_page_bytes() == 0);
        if (address == top || has_grown) return add(address, segment_.end, State::Top);
        if (header.is_fence()) {
            // What follows belongs to the program, if it called sbrk itself.
            address = add(address, address + 2 * kHeader, State::Fence);
            return skip_to_chain(address, address);
        }
        if (address > retried_at_) retries_ = 0;
        retried_at_ = std::max(retried_at_, address);
        return retries_ < kMaxRetries ? step_back(address) : skip_to_chain(address, address + kHeader);
    }

    /// The chunk at `address` may have been coalesced with an earlier one, and allocated again.
    std::uint64_t step_back(std::uint64_t address) {
        window_.forget();
        for (int count = 1 << (3 * retries_++); count > 1 && pieces_.size() > first_piece_; count--) {
            if (pieces_.back().state() != State::Used && pieces_.back().state() != State::Free) break;
            address -= pieces_.back().size();
            pieces_.pop_back();
        }
        return address;
    }

    bool starts_chain(std::uint64_t address) {
        constexpr int kChunksAsProof = 6;
        Header header = window_.header(address);
        for (int count = 0; count < kChunksAsProof; count++) {
            if (header.is_plausible() && header.size() == segment_.end - address) return true;
            if (!fits(address, header)) return count > 0 && header.is_fence();
            address += header.size();
            if (!window_.holds(address) && far_reads_++ > kMaxFarReads) return false;
            const Header next = window_.peek(address);
            if (!next.has(Header::kPreviousInUse) && next.previous_size != header.size()) return false;
            header = next;
        }
        return true;
    }

    std::uint64_t skip_to_chain(std::uint64_t address, std::uint64_t from) {
        constexpr std::uint64_t kStepBytes = 1 << 20;
        while (from < segment_.end && far_reads_++ <= kMaxFarReads) {
            const AddressRange step{from, from + std::min(kStepBytes, segment_.end - from)};
            for (const AddressRange resident : window_.memory().resident_ranges(step)) {
                for (std::uint64_t at = resident.start; at < resident.end; at += kHeader) {
                    if (starts_chain(at)) return at == address ? at : add(address, at, State::Unreadable);
                }
            }
            from = step.end;
        }
        return address == segment_.end ? address : add(address, segment_.end, State::Unreadable);
    }

    ChunkWindow& window_;
    const Segment& segment_;
    std::vector<Piece>& pieces_;
    std::size_t first_piece_;
    std::uint64_t retried_at_ = 0;
    int retries_ = 0;
    int far_reads_ = 0;
};

}  // namespace

Header ChunkWindow::peek(std::uint64_t address) {
    return holds(address) ? copy_of(address) : memory_.value_at<Header>(address).value_or(Header{});
}

void ChunkWindow::move_to(std::uint64_t address) {
    constexpr std::uint64_t kMinBytes = 512;
    constexpr std::uint64_t kBytesPerSystemCall = 8192;  // copying this much costs about one more system call
    const bool is_near = address - start_ < headers_end_ + kBytesPerSystemCall;
    const std::uint64_t size = std::clamp(is_near ? 2 * headers_end_ : headers_end_ / 4, kMinBytes, kMaxBytes);
    // /proc/PID/mem is much quicker from the start of a page.
    start_ = size >= 2 * system_page_bytes() ? address - address % system_page_bytes() : address;
    memory_.read_resident(start_, std::span(bytes_).first(size));
    headers_end_ = size - kHeader + 1;
}

std::uint64_t read_pieces(ChunkWindow& window, const Segment& segment, std::uint64_t address,
                          std::vector<Piece>& pieces, std::size_t max_pieces) {
    return ChainReader(window, segment, pieces).read(address, max_pieces);
}

std::optional<std::uint64_t> end_of_chain(ChunkWindow& window, AddressRange range, std::uint64_t top_field) {
    const std::uint64_t page = system_page_bytes();
    constexpr std::uint64_t kChunksAsProof = 32;
    std::uint64_t address = range.start;
    std::uint64_t count = 0;
    for (; address < range.end; count++) {
        const Header header = window.header(address);
        const std::uint64_t end = address + (header.is_fence() ? 2 * kHeader : header.size());
        if (end > range.end || end <= address) break;
        if (header.is_fence() && end % page == 0) return end;
        if (!header.is_plausible() || header.has(Header::kOtherArena)) break;
        if (end % page == 0 && window.memory().value_at<std::uint64_t>(top_field) == address) return end;
        address = end;
    }
    return count < kChunksAsProof ? std::nullopt : std::optional(std::min(range.end, round_up(address, page)));
}

}  // namespace heaptap::glibc
