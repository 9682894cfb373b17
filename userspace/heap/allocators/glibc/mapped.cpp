#include "heap/allocators/glibc/mapped.h"

#include <map>

#include "heap/allocators/glibc/format.h"

namespace heaptap::glibc {
namespace {

constexpr std::size_t kMaxMappedChunks = 1 << 20;

/// The length of the mapping of a chunk that starts `offset` bytes into it, or 0 if it is no such chunk.
std::uint64_t mapping_bytes(const Header& header, std::uint64_t offset) {
    // Newer versions keep a flag for huge pages in the offset, and leave the last 16 bytes out of the size.
    if (header.size_and_flags % kHeader != Header::kMapped || (header.previous_size & ~1ULL) != offset) return 0;
    const std::uint64_t page = system_page_bytes();
    const std::uint64_t bytes = offset + header.size();
    return bytes % page == 0 || bytes % page == page - kHeader ? round_up(bytes, page) : 0;
}

class MappedSearch {
  public:
    MappedSearch(MemoryReader& memory, std::size_t wanted) : memory_(memory), wanted_(wanted) {}

    [[nodiscard]] bool is_done() const { return found_.size() >= wanted_; }

    /// Collects the adjacent chunks from `start` on. Returns where they end.
    std::uint64_t take_from(std::uint64_t start, std::uint64_t limit) {
        while (start < limit && found_.size() < kMaxMappedChunks) {
            if (const auto after = found_.upper_bound(start); after != found_.begin()) {
                if (const MappedChunk& before = std::prev(after)->second; before.contains(start)) {
                    start = before.end;
                    continue;
                }
            }
            const auto chunk = chunk_at(start, limit);
            if (!chunk) break;
            // Earlier matches inside this chunk were its data, not chunks.
            found_.erase(found_.upper_bound(start), found_.lower_bound(chunk->end));
            found_.emplace(start, *chunk);
        }
        return start;
    }

    void try_each_page(AddressRange range, std::uint64_t limit) {
        std::uint64_t at = range.start;
        for (const AddressRange resident : memory_.resident_ranges(range)) {
            for (at = std::max(at, round_up(resident.start, page_)); at < resident.end && !is_done();) {
                at = take_from(at, limit) + page_;
            }
        }
    }

    [[nodiscard]] std::vector<MappedChunk> chunks() const {
        std::vector<MappedChunk> chunks;
        chunks.reserve(found_.size());
        for (const auto& [start, chunk] : found_) chunks.push_back(chunk);
        return chunks;
    }

  private:
    std::optional<MappedChunk> chunk_at(std::uint64_t start, std::uint64_t limit) {
        std::uint64_t bytes = mapping_bytes(memory_.value_at<Header>(start).value_or(Header{}), 0);
        if (bytes == 0) return std::nullopt;
        // memalign leaves the first header in place, and writes the real one just before the aligned address.
        std::array<Header, 256> headers{};
        memory_.read_resident(start, std::as_writable_bytes(std::span(headers)));
        std::uint64_t block = start + kHeader;
        for (std::size_t index = 2; index <= headers.size(); index *= 2) {
            const std::uint64_t aligned_bytes = mapping_bytes(headers[index - 1], (index - 1) * kHeader);
            if (aligned_bytes == 0) continue;
            bytes = aligned_bytes;
            block = start + index * kHeader;
            break;
        }
        // realloc may have extended it since the mappings were read.
        const bool has_grown = bytes > limit - start && memory_.resident_bytes({limit, limit + page_}) != 0 &&
                               memory_.mapping_at(limit) == nullptr;
        if (has_grown) bytes = limit - start;
        if (bytes > limit - start || block >= start + bytes) return std::nullopt;
        return MappedChunk{{start, start + bytes}, block};
    }

    MemoryReader& memory_;
    std::size_t wanted_;
    std::uint64_t page_ = system_page_bytes();
    std::map<std::uint64_t, MappedChunk> found_;
};

/// madvise and mlock split a chunk's mapping, so neighbours are searched as one.
std::vector<AddressRange> joined_neighbours(std::vector<AddressRange> ranges, std::vector<std::uint64_t>& starts) {
    sort_by_start(ranges);
    std::vector<AddressRange> joined;
    for (const AddressRange range : ranges) {
        starts.push_back(round_up(range.start, system_page_bytes()));
        if (joined.empty() || joined.back().end != range.start) joined.push_back(range);
        joined.back().end = range.end;
    }
    return joined;
}

}  // namespace

std::vector<MappedChunk> find_mapped_chunks(MemoryReader& memory, const MainArena& main,
                                            const std::vector<Segment>& segments,
                                            const std::vector<MappedChunk>& earlier) {
    std::size_t wanted = kMaxMappedChunks;
    if (main.mapped_count_address) wanted = memory.value_at<std::uint32_t>(*main.mapped_count_address).value_or(wanted);
    if (wanted == 0) return {};

    const std::vector<AddressRange> smallest_first = anonymous_ranges(memory, segments);
    std::vector<std::uint64_t> starts;
    const std::vector<AddressRange> ranges = joined_neighbours(smallest_first, starts);
    for (const MappedChunk& chunk : earlier) starts.push_back(chunk.start);

    MappedSearch search(memory, std::min(wanted, kMaxMappedChunks));
    for (const std::uint64_t start : starts) {
        if (const AddressRange* range = find_containing(ranges, start)) search.take_from(start, range->end);
    }
    for (const AddressRange range : smallest_first) {
        if (!search.is_done()) search.try_each_page(range, find_containing(ranges, range.start)->end);
    }
    return search.chunks();
}

}  // namespace heaptap::glibc
