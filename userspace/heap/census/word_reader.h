// Reads memory a window at a time, and counts what was swapped out or left out of a core.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "heap/census/pass.h"

namespace heaptap::census {

using Words = std::span<const std::uint64_t>;

inline std::uint64_t sum_of(Words words) { return std::accumulate(words.begin(), words.end(), std::uint64_t{0}); }

class WordReader {
  public:
    static constexpr std::uint64_t kMaxBytes = 1 << 17;
    static constexpr std::uint64_t kWorthSkipping = 8192;  // copying this much costs about one more system call

    explicit WordReader(MemoryReader& memory) : memory_(memory) {}

    /// `range` is at most kMaxBytes long. The result is valid until the next read.
    Words read(AddressRange range) {
        // /proc/PID/mem copies a page's worth at a time, so a read that starts inside a page looks up each page twice.
        const std::size_t lead = size_of(range) > page_bytes_ ? range.start % page_bytes_ / 8 : 0;
        const std::span words = std::span(window_).first(lead + size_of(range) / 8);
        if (memory_.read_resident(range.start - 8 * lead, std::as_writable_bytes(words)) ==
            MemoryReader::Result::NotResident) {
            unread_bytes_ += size_of(range) - memory_.resident_bytes(range);
        }
        return words.subspan(lead);
    }

    /// Calls `visit(address, words)` for each resident part of a range of any size.
    template <typename Visit>
    void for_each_window(AddressRange range, const Visit& visit) {
        std::uint64_t absent_bytes = size_of(range);
        for (const AddressRange part : memory_.resident_ranges(range)) {
            absent_bytes -= size_of(part);
            for (std::uint64_t at = part.start; at < part.end; at += kMaxBytes) {
                visit(at, read({at, std::min(part.end, at + kMaxBytes)}));
            }
        }
        if (const Mapping* mapping = memory_.mapping_at(range.start)) {
            unread_bytes_ += std::min(absent_bytes, memory_.sizes(*mapping).swapped_bytes);
        }
    }

    [[nodiscard]] std::uint64_t unread_bytes() const { return unread_bytes_; }

  private:
    MemoryReader& memory_;
    std::uint64_t page_bytes_ = system_page_bytes();
    std::vector<std::uint64_t> window_ = std::vector<std::uint64_t>((page_bytes_ + kMaxBytes) / 8);
    std::uint64_t unread_bytes_ = 0;
};

}  // namespace heaptap::census
