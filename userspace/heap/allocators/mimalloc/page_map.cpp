// mimalloc 3. A two-level map leads from each slice to its page's record, and the arenas' bitmaps mark the free slices.
//
// The map's first entry points at its own end. In 3.6 a header comes before it, and the pages' records have another
// layout.
#include <algorithm>
#include <bit>
#include <set>

#include "heap/allocators/mimalloc/page.h"
#include "heap/allocators/slabs/page_tree.h"

namespace heaptap::mimalloc {
namespace {

constexpr unsigned kSliceBits = 16;
constexpr unsigned kSubmapBits = 13;

/// After 3.4, the map got a header, pages' records were rearranged, and arenas begin with an array of those records.
enum class MapFormat : std::uint8_t { Until34, From36 };

/// The part of mi_page_t on which 3.0 to 3.4 agree.
struct MappedPageRecord {
    std::uint64_t thread;
    std::uint64_t free;
    std::uint16_t used;
    std::uint16_t capacity;
    std::uint16_t reserved;
    std::uint16_t flags;
    std::uint64_t local_free;
    std::uint64_t thread_free;
    std::uint64_t block_bytes;
    std::uint64_t start;  // from 3.4, a 32-bit offset in words from the record
    std::array<std::uint64_t, 3> maybe_keys;
};

struct RearrangedPageRecord {
    std::uint64_t self;
    std::uint64_t thread;
    std::uint64_t free;
    std::uint64_t local_free;
    std::uint64_t block_bytes;
    std::uint16_t used;
    std::array<std::uint16_t, 3> counts;
    std::uint64_t start_offset;  // in bytes, from the record
    std::uint16_t capacity;
    std::uint16_t reserved;
    std::uint32_t flags;
    std::uint64_t thread_free;
};

struct SliceMap : PageTree {
    MapFormat format = MapFormat::Until34;
};

/// The address of an arena's first slice, given the address of its record.
std::uint64_t arena_start(TableReader& reader, MapFormat format, std::uint64_t arena) {
    constexpr std::uint64_t kStartOffset = 40;
    return format == MapFormat::Until34 ? arena : reader.word(arena + kStartOffset);
}

struct Provenance : AddressRange {
    std::uint64_t arena = 0;  // 0 if the page has a mapping of its own
};

/// A page's record ends with the origin of its memory: an arena, a first slice and a count, or else an address and a
/// size; then a tag for the kind. Two links to other records can look like an address and a size, so arenas are
/// preferred.
std::optional<Provenance> provenance_of(TableReader& reader, MapFormat format, std::uint64_t record,
                                        std::uint64_t start) {
    constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 40;
    constexpr std::uint64_t kMaxKind = 15;
    std::optional<Provenance> by_itself;
    for (std::uint64_t offset = 80; offset <= 128; offset += 8) {
        const auto [base, size, kind] =
            reader.get<std::array<std::uint64_t, 3>>(record + offset).value_or(std::array<std::uint64_t, 3>{});
        if (!is_pointer(base, TableReader::kPageBytes) || (kind & UINT32_MAX) - 1 >= kMaxKind) continue;
        const std::uint64_t first = arena_start(reader, format, base) + (size & UINT32_MAX) * kSliceBytes;
        const Provenance in_arena{{first, first + (size >> 32) * kSliceBytes}, base};
        if (base % kSliceBytes == 0 && in_arena.contains(start) && start - first <= 2 * kSliceBytes) return in_arena;
        const AddressRange mapped{base, base + size};
        if (size % TableReader::kPageBytes == 0 && size < kMaxBytes && mapped.contains(record) &&
            mapped.contains(start))
            by_itself = Provenance{mapped};
    }
    return by_itself;
}

/// Keys are random in all 64 bits, unlike the pointers and small fields that other builds have there.
Keys keys_in(const std::array<std::uint64_t, 3>& words) {
    if (words[0] >> 32 != 0 && (words[0] | words[1]) >> 48 != 0) return {{words[0], words[1]}};
    if ((words[1] | words[2]) >> 48 != 0) return {{words[1], words[2]}};
    return std::nullopt;
}

/// The possible interpretations of the record at `place`. They differ only in where the blocks start.
std::vector<Page> readings_of(TableReader& reader, MapFormat format, std::uint64_t place) {
    const auto common = [&](const auto& record, std::uint64_t start, const Keys& keys) {
        return Page{.record = place,
                    .start = start,
                    .block_bytes = record.block_bytes,
                    .reserved = record.reserved,
                    .capacity = record.capacity,
                    .used = record.used,
                    .free = record.free,
                    .local_free = record.local_free,
                    .thread_free = record.thread_free,
                    .keys = keys};
    };
    if (format == MapFormat::From36) {
        const auto record = reader.get<RearrangedPageRecord>(place);
        if (!record) return {};
        return {common(*record, place + record->start_offset, std::nullopt)};
    }
    const auto record = reader.get<MappedPageRecord>(place);
    if (!record) return {};
    const Keys keys = keys_in(record->maybe_keys);
    return {common(*record, record->start, keys), common(*record, place + (record->start & UINT32_MAX) * 8, keys)};
}

ReadStatus read_mapped_page(TableReader& reader, const SliceMap& map, std::uint64_t address, Slab& slab,
                            std::uint64_t& arena) {
    const std::uint64_t place = address >= kSliceBytes ? map.entry(reader, address) : 0;
    if (place == 0) return ReadStatus::Absent;
    for (const Page& page : readings_of(reader, map.format, place)) {
        const auto provenance = provenance_of(reader, map.format, place, page.start);
        if (!provenance || !provenance->contains(address)) continue;
        arena = provenance->arena;
        slab.range = {provenance->start, provenance->end};
        slab.has_header = slab.range.contains(place);
        return read_blocks(reader, page, slab);
    }
    return ReadStatus::Torn;
}

struct Arena {
    std::uint64_t start = 0;
    std::uint64_t slices = 0;
    std::uint64_t header_slices = 0;
    std::uint64_t free_bitmap = 0;
};

constexpr std::uint64_t kOwnerOffset = 24;  // of the pointer to the mi_subproc_t that lists all arenas

/// An arena points at its bitmaps, which are adjacent. The first marks the free slices. Each bitmap begins with its
/// count of 512-bit chunks, and ends with the chunks.
std::optional<Arena> arena_at(TableReader& reader, MapFormat format, std::uint64_t record) {
    constexpr std::uint64_t kMaxArenaSlices = 1 << 22;
    const auto words = reader.get<std::array<std::uint64_t, 24>>(record);
    const std::uint64_t start = arena_start(reader, format, record);
    if (!words || !is_pointer(start, kSliceBytes)) return std::nullopt;
    for (std::size_t count_index = 4; count_index < 7; count_index++) {
        const std::uint64_t slices = (*words)[count_index];
        const std::uint64_t header_slices = (*words)[count_index + 1];
        if (slices > kMaxArenaSlices || header_slices == 0 || header_slices >= slices) continue;
        const AddressRange header{start, start + header_slices * kSliceBytes};
        const std::uint64_t chunks = (slices + 511) / 512;
        const auto is_bitmap = [&](std::uint64_t word) { return header.contains(word) && reader.word(word) == chunks; };
        for (std::size_t index = count_index + 2; index + 1 < words->size(); index++) {
            const std::uint64_t next = (*words)[index + 1];
            if (is_bitmap((*words)[index]) && is_bitmap(next) && next > (*words)[index] + chunks * 64)
                return Arena{start, slices, header_slices, next - chunks * 64};
        }
    }
    return std::nullopt;
}

void add_free_slices(TableReader& reader, const Arena& arena, std::vector<AddressRange>& ranges) {
    constexpr std::size_t kMaxRanges = 1 << 20;
    for (std::uint64_t slice = arena.header_slices; slice < arena.slices && ranges.size() < kMaxRanges; slice++) {
        if ((reader.word(arena.free_bitmap + slice / 64 * 8) >> slice % 64 & 1) == 0) continue;
        const std::uint64_t start = arena.start + slice * kSliceBytes;
        if (ranges.empty() || ranges.back().end != start) ranges.push_back({start, start});
        ranges.back().end += kSliceBytes;
    }
}

void report_arena_tables(const Arena& arena, MapFormat format, SlabWalk& walk) {
    constexpr std::uint64_t kSlicesPerArray = 4096;  // every 4096 slices begin with an array of page records
    constexpr std::uint64_t kRecordBytes = 128;
    walk.table({arena.start, arena.start + arena.header_slices * kSliceBytes});
    for (std::uint64_t slice = kSlicesPerArray; format == MapFormat::From36 && slice < arena.slices;
         slice += kSlicesPerArray) {
        const std::uint64_t array = arena.start + slice * kSliceBytes;
        walk.table({array, array + kSlicesPerArray * kRecordBytes});
    }
}

class PageMapHeap final : public PagedHeap {
  public:
    PageMapHeap(const SliceMap& tree, std::uint64_t arena_list) : tree_(tree), arena_list_(arena_list) {}

    [[nodiscard]] std::uint64_t identity() const override { return tree_.root; }

  protected:
    // Slices that are neither free nor part of a page hold threads' heaps. They stay roots, since they point at blocks.
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        constexpr std::uint64_t kArenaListBytes = 2048;
        std::set<std::uint64_t> starts;
        reader.scan({arena_list_, arena_list_ + kArenaListBytes}, [&](std::uint64_t /*place*/, std::uint64_t word) {
            if (is_pointer(word, kSliceBytes) && reader.word(word + kOwnerOffset) == arena_list_) starts.insert(word);
            return true;
        });
        std::vector<AddressRange> free;
        for (const std::uint64_t start : starts) {
            const auto arena = arena_at(reader, tree_.format, start);
            if (!arena) continue;
            report_arena_tables(*arena, tree_.format, walk);
            add_free_slices(reader, *arena, free);
        }
        auto next = free.begin();
        const auto report_free_before = [&](std::uint64_t end) {
            for (; next != free.end() && next->start < end; ++next) {
                walk.free_pages({next->start, std::min(next->end, end)}, FreeKind::Releasable, {});
                if (next->end > end) break;
            }
        };
        tree_.list(reader, walk, [&](AddressRange slice, std::uint64_t record) {
            // A page's first slice has no entry in the map if it contains only the header.
            report_free_before(slice.start - record <= kSliceBytes ? round_down(record, kSliceBytes) : slice.start);
            walk.visit(slice);
        });
        report_free_before(UINT64_MAX);
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        std::uint64_t arena = 0;
        return read_mapped_page(reader, tree_, address, slab, arena);
    }

  private:
    SliceMap tree_;
    std::uint64_t arena_list_;
};

/// Null unless the map leads to a sound page.
std::unique_ptr<SlabHeap> heap_of(TableReader& reader, const SliceMap& tree) {
    int tries_left = 4096;
    bool has_page = false;
    std::uint64_t arena = 0;
    Slab slab;
    for (const PageTree::Leaf& leaf : tree.leaves(reader)) {
        if (tries_left <= 0 || (has_page && arena != 0)) break;
        reader.scan({leaf.place, leaf.place + tree.leaf_bytes()}, [&](std::uint64_t place, std::uint64_t /*entry*/) {
            const std::uint64_t address = leaf.first_address + (place - leaf.place) / 8 * kSliceBytes;
            slab.reset();
            has_page |= read_mapped_page(reader, tree, address, slab, arena) == ReadStatus::Sound;
            return --tries_left > 0 && !(has_page && arena != 0);
        });
    }
    if (!has_page) return nullptr;
    return std::make_unique<PageMapHeap>(tree, arena != 0 ? reader.word(arena + kOwnerOffset) : 0);
}

/// The root's first entry points at the end of the memory reserved for the map. If the map has a header, its second
/// word is that reserved size, and its third is the header's own address.
std::optional<SliceMap> page_map_at(TableReader& reader, std::uint64_t address) {
    constexpr std::uint64_t kMaxRootBytes = 4 << 20;
    const auto words = reader.get<std::array<std::uint64_t, 16>>(address);
    if (!words) return std::nullopt;
    const bool has_header = (*words)[2] == address;
    const std::uint64_t reserved = has_header ? (*words)[1] : (*words)[0] - address;
    const std::uint64_t bytes = has_header ? std::bit_floor(reserved) : reserved;
    const auto* first = std::ranges::find(*words, address + reserved);
    if (!std::has_single_bit(bytes) || bytes < TableReader::kPageBytes || bytes > kMaxRootBytes ||
        first == words->end())
        return std::nullopt;
    return SliceMap{{.root = address + 8 * static_cast<std::uint64_t>(first - words->begin()),
                     .root_bits = static_cast<unsigned>(std::countr_zero(bytes / 8)),
                     .leaf_bits = kSubmapBits,
                     .page_bits = kSliceBits},
                    has_header ? MapFormat::From36 : MapFormat::Until34};
}

}  // namespace

// A word of .bss points at the map.
void find_page_map_heaps(TableReader& reader, Heaps& heaps) {
    constexpr std::size_t kMaxRoots = 16;
    std::set<std::uint64_t> roots;
    for (const StaticData& data : static_data(reader.memory(), 0)) {
        data.scan(reader, [&](std::uint64_t /*place*/, std::uint64_t word) {
            if (!is_pointer(word, TableReader::kPageBytes) || !reader.is_anonymous(word)) return true;
            const auto map = page_map_at(reader, word);
            if (map && roots.size() < kMaxRoots && roots.insert(word).second)
                add_heap(heaps, heap_of(reader, *map), reader.memory());
            return true;
        });
    }
}

}  // namespace heaptap::mimalloc
