#include "heap/allocators/jemalloc/extent_map.h"

#include <array>
#include <bit>
#include <numeric>

namespace heaptap::jemalloc {
namespace {

constexpr std::uint64_t kMaxClassInUse = 200;  // a free extent has the class past the last, 232 or 235
constexpr std::uint64_t kBitmapOffset = 64;
constexpr std::uint64_t kArenaMask = 4095;
constexpr std::uint64_t kSlabBit = 1 << 12;
constexpr std::uint64_t kRetainedState = 3;

struct ExtentRecord {
    std::uint64_t bits;
    std::uint64_t address;  // of a large block, which may begin some way into its first page
    std::uint64_t size_and_serial;
};

struct ExtentFields {
    std::uint64_t state;
    std::uint64_t size_class;
    std::uint64_t free_count;
};

ExtentFields fields_of(const ExtentMap& map, std::uint64_t bits) {
    const std::uint64_t count_mask = map.tree.page_bytes() / 4 - 1;
    if (map.format == RecordFormat::Extent52) return {bits >> 16 & 3, bits >> 18 & 255, bits >> 26 & count_mask};
    return {bits >> 17 & 7, bits >> 20 & 255, bits >> 28 & count_mask};
}

/// With 48 address bits the size class is in the bits above the pointer. With 57 it has a word of its own.
std::uint64_t class_in_entry(TableReader& reader, const ExtentMap& map, std::uint64_t place) {
    if (map.tree.entry_bytes == 8) return reader.word(place) >> 48;
    const std::uint64_t metadata = reader.get<std::uint32_t>(place + 8).value_or(0);
    return map.format == RecordFormat::Extent52 ? metadata : metadata >> 5;
}

/// Four classes to each doubling, after the multiples of the quantum and, below 16, one of 8 bytes.
std::uint64_t class_size(std::uint64_t size_class, std::uint64_t quantum) {
    if (quantum > 8 && size_class-- == 0) return 8;
    if (size_class < 4) return (size_class + 1) * quantum;
    const std::uint64_t step = quantum << (size_class / 4 - 1);
    return step * (4 + size_class % 4 + 1);
}

/// A set bit is a free region.
ReadStatus read_regions(TableReader& reader, std::uint64_t bitmap, std::uint64_t free_count, Slab& slab) {
    std::uint64_t found = 0;
    for (std::size_t first = 0; first < slab.slots.size() && free_count != 0; first += 64) {
        for (std::uint64_t bits = reader.word(bitmap + first / 8); bits != 0; bits &= bits - 1, found++) {
            const std::size_t index = first + std::countr_zero(bits);
            if (index >= slab.slots.size()) return ReadStatus::Torn;
            slab.slots[index] = Slot::Free;
        }
    }
    return found == free_count ? ReadStatus::Sound : ReadStatus::Torn;
}

/// The shapes that rtree.h gives to 48 and 57 address bits, with pages of 4, 16 and 64 KiB.
constexpr std::array<PageTree, 6> kTreeShapes = {{{0, 18, 0, 18, 12, 8},
                                                  {0, 15, 15, 15, 12, 16},
                                                  {0, 17, 0, 17, 14, 8},
                                                  {0, 14, 14, 15, 14, 16},
                                                  {0, 16, 0, 16, 16, 8},
                                                  {0, 13, 14, 14, 16, 16}}};

/// An address whose extent `leaf` lists at the right index.
std::optional<std::uint64_t> address_in_leaf(TableReader& reader, const ExtentMap& map, std::uint64_t leaf) {
    constexpr std::size_t kTriesInRow = 16;
    std::optional<std::uint64_t> found;
    std::size_t entries = 0;
    reader.scan({leaf, leaf + map.tree.leaf_bytes()}, [&](std::uint64_t place, std::uint64_t entry) {
        if ((place - leaf) % map.tree.entry_bytes != 0) return true;
        // The first entries are for the lowest addresses, which are the newest, and all of them may be changing. So
        // try a row of entries at each power of two.
        entries++;
        if (entries - std::bit_floor(entries) >= kTriesInRow) return true;
        const auto record = reader.get<ExtentRecord>(map.record_place(entry));
        if (record && is_pointer(record->address) &&
            leaf + map.tree.leaf_index(record->address) * map.tree.entry_bytes == place)
            found = record->address;
        return !found;
    });
    return found;
}

/// Assumes that `place` is a slot of the tree's root and holds `node`. Returns the tree, if any shape fits.
std::optional<PageTree> tree_through(TableReader& reader, std::uint64_t place, std::uint64_t node) {
    for (PageTree tree : kTreeShapes) {
        std::uint64_t leaf = node;
        if (tree.middle_bits != 0) {
            reader.scan({node, node + (std::uint64_t{8} << tree.middle_bits)}, [&](std::uint64_t, std::uint64_t word) {
                leaf = word;
                return false;
            });
        }
        const auto address = is_pointer(leaf, 64) ? address_in_leaf(reader, {.tree = tree}, leaf) : std::nullopt;
        if (!address) continue;
        tree.root = place - tree.root_index(*address) * 8;
        if (tree.entry_place(reader, *address) == leaf + tree.leaf_index(*address) * tree.entry_bytes) return tree;
    }
    return std::nullopt;
}

/// Whether jemalloc would make such an extent: a slab wastes nothing, and a large block has at most a page of padding.
bool fits_its_class(const Slab& slab, std::uint64_t page_bytes) {
    const std::uint64_t size = slab.range.end - slab.range.start;
    if (slab.slots.size() == 1) return size - slab.stride <= page_bytes && size > slab.stride;
    return slab.stride != 0 && size == std::lcm(slab.stride, page_bytes);
}

/// The format and the quantum under which most of the first extents make sense.
std::optional<ExtentMap> best_reading(TableReader& reader, const PageTree& tree) {
    constexpr std::size_t kMaxSamples = 1024;
    std::vector<std::uint64_t> samples;
    for (const PageTree::Leaf& leaf : tree.leaves(reader)) {
        if (samples.size() >= kMaxSamples) break;
        reader.scan({leaf.place, leaf.place + tree.leaf_bytes()}, [&](std::uint64_t place, std::uint64_t /*entry*/) {
            samples.push_back(leaf.first_address + ((place - leaf.place) / tree.entry_bytes << tree.page_bits));
            return samples.size() < kMaxSamples;
        });
    }
    std::optional<ExtentMap> best;
    std::size_t best_score = 0;
    Slab slab;
    for (const RecordFormat format : {RecordFormat::Edata53, RecordFormat::Extent52}) {
        for (const std::uint64_t quantum : {16, 8}) {
            const ExtentMap map{tree, format, quantum};
            std::size_t score = 0;
            for (const std::uint64_t address : samples) {
                slab.reset();
                if (map.read(reader, address, slab) != ReadStatus::Sound) continue;
                score += fits_its_class(slab, tree.page_bytes()) ? 2 : 1;
            }
            if (score > best_score) best = map;
            best_score = std::max(score, best_score);
        }
    }
    return best;
}

}  // namespace

std::uint64_t ExtentMap::record_place(std::uint64_t entry) const {
    return tree.entry_bytes == 8 ? entry & 0xffff'ffff'ffc0 : entry;
}

ReadStatus ExtentMap::read(TableReader& reader, std::uint64_t address, Slab& slab) const {
    const std::uint64_t place = record_place(tree.entry(reader, address));
    if (place == 0) return ReadStatus::Absent;
    const auto record = reader.get<ExtentRecord>(place);
    if (!record) return ReadStatus::Torn;
    const std::uint64_t start = round_down(record->address, tree.page_bytes());
    const std::uint64_t size = round_down(record->size_and_serial, tree.page_bytes());
    const AddressRange range{start, start + size};
    if (!range.contains(address)) return ReadStatus::Torn;
    // The first and the last page of every extent are in the tree.
    const std::uint64_t first_entry = tree.entry_place(reader, start);
    if (record_place(reader.word(first_entry)) != place || record_place(tree.entry(reader, range.end - 1)) != place)
        return ReadStatus::Torn;
    slab.range = range;
    slab.arena = static_cast<ArenaId>(record->bits & kArenaMask);

    const ExtentFields fields = fields_of(*this, record->bits);
    if (fields.state != 0 || fields.size_class > kMaxClassInUse) {
        slab.free_kind = fields.state == kRetainedState ? FreeKind::Pinned : FreeKind::Releasable;
        return ReadStatus::Sound;
    }
    if (fields.size_class != class_in_entry(reader, *this, first_entry)) return ReadStatus::Torn;
    const std::uint64_t block_bytes = class_size(fields.size_class, quantum);
    if ((record->bits & kSlabBit) != 0) {
        if (block_bytes > size || !slab.cut(start, block_bytes, size / block_bytes, Slot::Used))
            return ReadStatus::Torn;
        return read_regions(reader, place + kBitmapOffset, fields.free_count, slab);
    }
    // From 5.3.1 a large block is rounded to pages, and may be smaller than its class.
    const std::uint64_t padding = record->address != start ? tree.page_bytes() : 0;
    return slab.cut(record->address, std::min(block_bytes, size - padding), 1, Slot::Used) ? ReadStatus::Sound
                                                                                           : ReadStatus::Torn;
}

std::optional<BaseBlock> base_block_at(TableReader& reader, std::uint64_t address) {
    constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 36;
    struct Header {
        std::uint64_t size;
        std::uint64_t older;
        ExtentRecord unused;  // the block's unused rest, so both end at the same address
    };
    const auto header = reader.get<Header>(address);
    if (!header || header->size == 0 || header->size > kMaxBytes || header->size % kBaseBlockAlignment != 0 ||
        header->unused.address <= address ||
        header->unused.address + header->unused.size_and_serial != address + header->size)
        return std::nullopt;
    return BaseBlock{{address, address + header->size}, header->older};
}

// The root is in .bss, and the first node below it lies in the first 2 MiB of a base block. Few other words point
// there.
std::optional<ExtentMap> find_extent_map(TableReader& reader, const StaticData& data) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> candidates;
    constexpr std::size_t kMaxCandidates = 1024;
    data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
        const std::uint64_t block = round_down(word, kBaseBlockAlignment);
        if (is_pointer(word, 64) && reader.is_anonymous(block) && base_block_at(reader, block))
            candidates.emplace_back(place, word);
        return candidates.size() < kMaxCandidates;
    });
    for (const auto& [place, node] : candidates) {
        const auto tree = tree_through(reader, place, node);
        if (tree && data.contains(tree->root) && tree->root_range().end <= data.end) return best_reading(reader, *tree);
    }
    return std::nullopt;
}

}  // namespace heaptap::jemalloc
