// mimalloc 3. A map of two levels leads from each slice to its page's record, and arenas say which slices are free.
#include <algorithm>
#include <bit>
#include <set>

#include "allocators/mimalloc/page.h"
#include "allocators/slabs/page_tree.h"

namespace heaptap::mimalloc {
namespace {

constexpr unsigned kSliceBits = 16;
constexpr unsigned kSubmapBits = 13;

/// The part of mi_page_t on which all versions agree.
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
    std::uint64_t start;  // from 3.4, 32 bits that count words from the record
    std::array<std::uint64_t, 3> maybe_keys;
};

struct Provenance : AddressRange {
    std::uint64_t arena = 0;  // 0 if it was mapped by itself
};

/// The record ends with where its memory came from: an arena, a first slice and a count, or else an address and a size;
/// then which kind that is. Two links to other records can pass for an address and a size, so arenas are tried first.
std::optional<Provenance> provenance_of(TableReader& reader, std::uint64_t record, std::uint64_t start) {
    constexpr std::uint64_t kMaxBytes = std::uint64_t{1} << 40;
    constexpr std::uint64_t kMaxKind = 15;
    std::optional<Provenance> by_itself;
    for (std::uint64_t offset = 80; offset <= 128; offset += 8) {
        const auto [base, size, kind] =
            reader.get<std::array<std::uint64_t, 3>>(record + offset).value_or(std::array<std::uint64_t, 3>{});
        if (!is_pointer(base, TableReader::kPageBytes) || (kind & UINT32_MAX) - 1 >= kMaxKind) continue;
        const std::uint64_t first = base + (size & UINT32_MAX) * kSliceBytes;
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

Reading read_mapped_page(TableReader& reader, const PageTree& tree, std::uint64_t address, Slab& slab,
                         std::uint64_t& arena) {
    const std::uint64_t place = address >= kSliceBytes ? tree.entry(reader, address) : 0;
    if (place == 0) return Reading::Absent;
    const auto record = reader.get<MappedPageRecord>(place);
    if (!record) return Reading::Torn;
    for (const std::uint64_t start : {record->start, place + (record->start & UINT32_MAX) * 8}) {
        const auto provenance = provenance_of(reader, place, start);
        if (!provenance || !provenance->contains(address)) continue;
        arena = provenance->arena;
        slab.range = {provenance->start, provenance->end};
        slab.has_header = slab.range.contains(place);
        return read_blocks(reader,
                           {.record = place,
                            .start = start,
                            .block_bytes = record->block_bytes,
                            .reserved = record->reserved,
                            .capacity = record->capacity,
                            .used = record->used,
                            .free = record->free,
                            .local_free = record->local_free,
                            .thread_free = record->thread_free,
                            .keys = keys_in(record->maybe_keys)},
                           slab);
    }
    return Reading::Torn;
}

struct Arena {
    std::uint64_t start = 0;
    std::uint64_t slices = 0;
    std::uint64_t header_slices = 0;
    std::uint64_t free_bitmap = 0;
};

constexpr std::uint64_t kOwnerOffset = 24;  // of the pointer to the mi_subproc_t that lists all arenas

/// An arena points at its bitmaps, which follow one another, that of free slices first. Each begins with its count of
/// 512-bit chunks, and ends with the chunks.
std::optional<Arena> arena_at(TableReader& reader, std::uint64_t start) {
    constexpr std::uint64_t kMaxArenaSlices = 1 << 22;
    const auto words = is_pointer(start, kSliceBytes) ? reader.get<std::array<std::uint64_t, 24>>(start) : std::nullopt;
    if (!words) return std::nullopt;
    for (std::size_t count_index = 4; count_index < 6; count_index++) {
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

class PageMapHeap final : public PagedHeap {
  public:
    PageMapHeap(const PageTree& tree, std::uint64_t arena_list) : tree_(tree), arena_list_(arena_list) {}

  protected:
    // Slices that are neither free nor a page hold threads' heaps. They stay roots, since they point at blocks.
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        constexpr std::uint64_t kArenaListBytes = 2048;
        std::set<std::uint64_t> starts;
        reader.scan({arena_list_, arena_list_ + kArenaListBytes}, [&](std::uint64_t /*place*/, std::uint64_t word) {
            if (is_pointer(word, kSliceBytes) && reader.word(word + kOwnerOffset) == arena_list_) starts.insert(word);
            return true;
        });
        std::vector<AddressRange> free;
        for (const std::uint64_t start : starts) {
            const auto arena = arena_at(reader, start);
            if (!arena) continue;
            walk.table({start, start + arena->header_slices * kSliceBytes});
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
            // A page's first slice has no entry if all of it is header.
            report_free_before(slice.start - record <= kSliceBytes ? round_down(record, kSliceBytes) : slice.start);
            walk.visit(slice);
        });
        report_free_before(UINT64_MAX);
    }

    Reading read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        std::uint64_t arena = 0;
        return read_mapped_page(reader, tree_, address, slab, arena);
    }

  private:
    PageTree tree_;
    std::uint64_t arena_list_;
};

/// Null unless the map leads to a sound page.
std::unique_ptr<SlabHeap> heap_of(TableReader& reader, const PageTree& tree) {
    int tries_left = 4096;
    bool has_page = false;
    std::uint64_t arena = 0;
    Slab slab;
    for (const PageTree::Leaf& leaf : tree.leaves(reader)) {
        if (tries_left <= 0 || (has_page && arena != 0)) break;
        reader.scan({leaf.place, leaf.place + tree.leaf_bytes()}, [&](std::uint64_t place, std::uint64_t /*entry*/) {
            const std::uint64_t address = leaf.first_address + (place - leaf.place) / 8 * kSliceBytes;
            slab.reset();
            has_page |= read_mapped_page(reader, tree, address, slab, arena) == Reading::Sound;
            return --tries_left > 0 && !(has_page && arena != 0);
        });
    }
    if (!has_page) return nullptr;
    return std::make_unique<PageMapHeap>(tree, arena != 0 ? reader.word(arena + kOwnerOffset) : 0);
}

}  // namespace

// A word of .bss points at the root, whose first entry points at the root's own end.
void find_page_map_heaps(TableReader& reader, Heaps& heaps) {
    constexpr std::uint64_t kMaxRootBytes = 4 << 20;
    constexpr std::size_t kMaxRoots = 16;
    std::set<std::uint64_t> roots;
    for (const StaticData& data : static_data(reader.memory(), 0)) {
        data.scan(reader, [&](std::uint64_t /*place*/, std::uint64_t root) {
            if (!is_pointer(root, TableReader::kPageBytes) || !reader.is_anonymous(root)) return true;
            const std::uint64_t bytes = reader.word(root) - root;
            if (!std::has_single_bit(bytes) || bytes < TableReader::kPageBytes || bytes > kMaxRootBytes ||
                roots.size() == kMaxRoots || !roots.insert(root).second)
                return true;
            const PageTree tree{.root = root,
                                .root_bits = static_cast<unsigned>(std::countr_zero(bytes / 8)),
                                .leaf_bits = kSubmapBits,
                                .page_bits = kSliceBits};
            add_heap(heaps, heap_of(reader, tree), reader.memory());
            return true;
        });
    }
}

}  // namespace heaptap::mimalloc
