#include "heap/census/blocks.h"

#include <algorithm>
#include <bit>

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxStretches = 1 << 21;

bool starts_before(const Block& a, const Block& b) { return a.start < b.start; }

}  // namespace

std::uint32_t BlockIndex::add_size(const BlockSize& size) {
    sizes_.push_back(size);
    return sizes_.size() - 1;
}

void BlockIndex::note_stretch() {
    if (stretches_.size() < kMaxStretches) stretches_.push_back(blocks_.size());
}

void BlockIndex::release_blocks() {
    blocks_.release();
    directory_.release();
    areas_.clear();
    late_areas_.clear();
}

// Heap walkers report long ascending runs. Merging the runs is many times faster than sorting the blocks.
void BlockIndex::sort_blocks() {
    if (stretches_.size() <= 1) return;
    if (stretches_.size() == kMaxStretches) return std::sort(blocks_.begin(), blocks_.end(), starts_before);
    std::vector<std::span<const Block>> heads;
    stretches_.push_back(count());
    for (std::size_t each = 0; each + 1 < stretches_.size(); each++) {
        heads.emplace_back(&blocks_[stretches_[each]], stretches_[each + 1] - stretches_[each]);
    }
    const auto is_later = [](std::span<const Block> a, std::span<const Block> b) { return starts_before(b[0], a[0]); };
    std::ranges::make_heap(heads, is_later);
    FlatArray<Block> sorted(budget_, count());
    Block* out = sorted.begin();
    while (!heads.empty()) {
        std::ranges::pop_heap(heads, is_later);
        const std::span<const Block> head = heads.back();
        heads.pop_back();
        const std::uint64_t limit = heads.empty() ? UINT64_MAX : heads[0][0].start;
        std::size_t taken = 0;
        for (; taken < head.size() && head[taken].start <= limit; taken++) *out++ = head[taken];
        if (taken == head.size()) continue;
        heads.push_back(head.subspan(taken));
        std::ranges::push_heap(heads, is_later);
    }
    blocks_ = std::move(sorted);
}

BlockIndex::Area BlockIndex::add_area(BlockId first, BlockId after) {
    Area area{{start(first), end(after - 1)}, directory_.size()};
    constexpr std::uint64_t kBlocksPerSlot = 3;  // at least
    area.shift = std::min<unsigned>(63, std::bit_width(size_of(area) / (after - first) * kBlocksPerSlot));
    const std::uint64_t slots = (size_of(area) >> area.shift) + 1;
    directory_.reserve(directory_.size() + slots + 1);
    BlockId id = first;
    for (std::uint64_t slot = 0; slot < slots; slot++) {
        while (id + 1 < after && start(id + 1) <= area.start + (slot << area.shift)) id++;
        directory_.push_back(id);
    }
    directory_.push_back(after - 1);
    const std::uint64_t first_zone = std::max<std::uint64_t>(area.start >> kZoneShift, 1) - 1;
    const std::uint64_t end_zone = std::min(((area.end - 1) >> kZoneShift) + 2, first_zone + zones_.size());
    for (std::uint64_t zone = first_zone; zone < end_zone; zone++) zones_[zone_of(zone << kZoneShift)] = 1;
    const std::uint64_t lowest = first_zone != 0 ? first_zone << kZoneShift : std::max(area.start / 2, kLowestAddress);
    surroundings_.push_back({std::min(lowest, area.start), (((area.end - 1) >> kZoneShift) + 2) << kZoneShift});
    extent_ = {std::min(extent_.start, area.start), std::max(extent_.end, area.end)};
    return area;
}

std::vector<BlockIndex::Area> BlockIndex::index_from(BlockId first) {
    constexpr std::uint64_t kWideGap = std::uint64_t{64} << 20U;
    constexpr unsigned kUsualAddressBits = 47;
    std::vector<Area> areas;
    BlockId kept = first;
    std::uint64_t last_end = 0;
    for (const Block block : std::span(blocks_).subspan(first)) {
        if (block.start < last_end) continue;
        if (kept > first && block.start - last_end > kWideGap)
            areas.push_back(add_area(std::exchange(first, kept), kept));
        blocks_[kept++] = block;
        last_end = block.start + sizes_[block.size_index].usable;
    }
    blocks_.truncate(kept);
    if (kept > first) areas.push_back(add_area(first, kept));
    address_mask_ = UINT64_MAX >> (64 - std::max<unsigned>(kUsualAddressBits, std::bit_width(extent_.end)));
    return areas;
}

void BlockIndex::finish() {
    sort_blocks();
    areas_ = index_from(0);
}

void BlockIndex::add_late(FlatArray<Block>& late) {
    if (late.empty()) return;
    if (blocks_.size() + late.size() > kMaxBlocks) throw OverLimit();
    const BlockId first = count();
    std::sort(late.begin(), late.end(), starts_before);
    for (const Block block : late) blocks_.push_back(block);
    late_areas_.insert(late_areas_.begin(), index_from(first));
}

}  // namespace heaptap::census
