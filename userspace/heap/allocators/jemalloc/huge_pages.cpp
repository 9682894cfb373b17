#include "heap/allocators/jemalloc/huge_pages.h"

#include <bit>
#include <numeric>

namespace heaptap::jemalloc {
namespace {

constexpr std::uint64_t kHugePageBytes = 2 << 20;
constexpr std::uint64_t kPagesInHugePage = 512;

/// The tail of a huge page's record. Its offset from the address field at the record's start differs between builds.
struct HugePageUse {
    using Bitmap = std::array<std::uint64_t, kPagesInHugePage / 64>;

    std::uint64_t longest_free_run;
    std::uint64_t active_count;
    Bitmap active;
    std::uint64_t touched_count;
    Bitmap touched;

    [[nodiscard]] bool is_sound() const {
        const auto count = [](const Bitmap& bits) {
            return std::transform_reduce(bits.begin(), bits.end(), std::uint64_t{0}, std::plus(),
                                         std::popcount<std::uint64_t>);
        };
        return touched_count != 0 && active_count == count(active) && touched_count == count(touched) &&
               active_count <= touched_count && longest_free_run <= kPagesInHugePage - active_count &&
               (active_count != 0 || longest_free_run == kPagesInHugePage);
    }
};

std::optional<HugePageUse> use_in_record(TableReader& reader, std::uint64_t record) {
    for (std::uint64_t offset = 64; offset <= 128; offset += 8) {
        const auto use = reader.get<HugePageUse>(record + offset);
        if (use && use->is_sound()) return use;
    }
    return std::nullopt;
}

}  // namespace

bool is_cut_from_huge_page(TableReader& reader, const ExtentMap& map, std::uint64_t entry) {
    constexpr std::uint64_t kHugePageBit = 1 << 14;
    return map.format == RecordFormat::Edata53 && map.tree.page_bytes() * kPagesInHugePage == kHugePageBytes &&
           (reader.word(map.record_place(entry)) & kHugePageBit) != 0;
}

std::vector<AddressRange> free_parts_of_huge_pages(TableReader& reader, const std::vector<AddressRange>& base_blocks) {
    constexpr std::size_t kMaxParts = 1 << 20;
    constexpr std::uint64_t kPageBytes = kHugePageBytes / kPagesInHugePage;
    std::vector<AddressRange> parts;
    const auto try_record = [&](std::uint64_t place, std::uint64_t start) {
        if (place % 64 != 0 || !is_pointer(start, kHugePageBytes) || !reader.is_anonymous(start)) return true;
        const auto use = use_in_record(reader, place);
        for (std::uint64_t page = 0; use && page < kPagesInHugePage; page++) {
            if ((use->active[page / 64] >> page % 64 & 1) != 0) continue;
            const std::uint64_t address = start + page * kPageBytes;
            if (parts.empty() || parts.back().end != address) parts.push_back({address, address});
            parts.back().end += kPageBytes;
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
