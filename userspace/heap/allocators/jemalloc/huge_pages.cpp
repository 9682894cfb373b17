#include "heap/allocators/jemalloc/huge_pages.h"

#include <bit>
#include <utility>

namespace heaptap::jemalloc {
namespace {

constexpr std::uint64_t kHugePageBytes = 2 << 20;

/// Which pages of a huge page are in use.
using Bitmap = std::vector<std::uint64_t>;

// A huge page's record ends with its longest free run, and then a count and a bitmap each for its active and its
// touched pages. That tail's offset from the address at the record's start differs between builds.
std::optional<Bitmap> active_pages_at(TableReader& reader, std::uint64_t place, std::uint64_t pages) {
    const auto next_word = [&] { return reader.word(std::exchange(place, place + 8)); };
    const auto read_set = [&](Bitmap& bits) -> std::optional<std::uint64_t> {
        const std::uint64_t stated = next_word();
        std::uint64_t count = 0;
        while (stated <= pages && 64 * bits.size() < pages) count += std::popcount(bits.emplace_back(next_word()));
        return count == stated ? std::optional(count) : std::nullopt;
    };
    const std::uint64_t longest_free_run = next_word();
    Bitmap active;
    Bitmap touched;
    const auto active_count = longest_free_run <= pages ? read_set(active) : std::nullopt;
    const auto touched_count = active_count ? read_set(touched) : std::nullopt;
    const bool is_sound = touched_count > 0U && active_count <= touched_count &&
                          longest_free_run <= pages - *active_count &&
                          (active_count != 0U || longest_free_run == pages);
    return is_sound ? std::optional(active) : std::nullopt;
}

std::optional<Bitmap> active_pages(TableReader& reader, std::uint64_t record, std::uint64_t pages) {
    for (std::uint64_t offset = 64; offset <= 128; offset += 8) {
        if (auto active = active_pages_at(reader, record + offset, pages)) return active;
    }
    return std::nullopt;
}

}  // namespace

bool is_cut_from_huge_page(TableReader& reader, const ExtentMap& map, std::uint64_t entry) {
    constexpr std::uint64_t kHugePageBit = 1 << 14;
    return map.format == RecordFormat::Edata53 && (reader.word(map.record_place(entry)) & kHugePageBit) != 0;
}

std::vector<AddressRange> free_parts_of_huge_pages(TableReader& reader, const std::vector<AddressRange>& base_blocks,
                                                   std::uint64_t page_bytes) {
    constexpr std::size_t kMaxParts = 1 << 20;
    const std::uint64_t pages = kHugePageBytes / page_bytes;
    std::vector<AddressRange> parts;
    const auto try_record = [&](std::uint64_t place, std::uint64_t start) {
        if (place % 64 != 0 || !is_pointer(start, kHugePageBytes) || !reader.is_anonymous(start)) return true;
        const auto active = active_pages(reader, place, pages);
        for (std::uint64_t page = 0; active && page < pages; page++) {
            if (((*active)[page / 64] >> page % 64 & 1) != 0) continue;
            const std::uint64_t address = start + page * page_bytes;
            if (parts.empty() || parts.back().end != address) parts.push_back({address, address});
            parts.back().end += page_bytes;
        }
        return parts.size() < kMaxParts;
    };
    for (const AddressRange block : base_blocks) {
        for (const AddressRange resident : reader.memory().resident_ranges(block)) reader.scan(resident, try_record);
    }
    sort_by_start(parts);
    return parts;
}

}  // namespace heaptap::jemalloc
