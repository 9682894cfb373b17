// Objects/obmalloc.c: an array of arenas, each cut into pools, each with a header and blocks of one size.
//
// A pool with free blocks points back at the head of its class's ring, in the interpreter's static data. That finds one
// pool, and so the pool size. The array of arenas is the one with a record that covers that pool.
#include "heap/runtimes/python/python.h"

#include <algorithm>
#include <bit>

#include "heap/allocators/size_classes.h"
#include "heap/allocators/slabs/slab_walk.h"

namespace heaptap::python {
namespace {

struct ArenaRecord {
    std::uint64_t start;       // 0 in a record that is not in use
    std::uint64_t end_of_cut;  // pools from here on have never been used
    std::uint32_t free_pools;
    std::uint32_t pools;
    std::uint64_t first_free_pool;
    std::uint64_t next;
    std::uint64_t previous;
};

struct PoolHeader {
    std::uint32_t used;
    std::uint32_t padding;
    std::uint64_t first_free;
    std::uint64_t next;
    std::uint64_t previous;
    std::uint32_t arena;
    std::uint32_t size_class;
    std::uint32_t end_of_cut;   // the offset of the first block that has never been on the free list
    std::uint32_t last_offset;  // the pool size minus the block size

    [[nodiscard]] std::uint64_t block_bytes() const { return (std::uint64_t{size_class} + 1) * 16; }
    [[nodiscard]] std::uint64_t pool_bytes() const { return last_offset + block_bytes(); }
};

constexpr std::uint64_t kMaxBlockBytes = 512;
constexpr std::uint64_t kMaxArenaBytes = 4 << 20;
constexpr std::uint64_t kMaxArenas = 1 << 20;

std::optional<ArenaRecord> arena_record(TableReader& reader, std::uint64_t array, std::uint64_t index) {
    return reader.get<ArenaRecord>(array + index * sizeof(ArenaRecord));
}

/// Empty if the record is not that of an arena in use.
AddressRange cut_pools(const std::optional<ArenaRecord>& arena, std::uint64_t pool_bytes) {
    if (!arena || !is_pointer(arena->start) || arena->end_of_cut - arena->start > kMaxArenaBytes ||
        arena->end_of_cut % pool_bytes != 0 || arena->free_pools > arena->pools ||
        std::uint64_t{arena->pools} * pool_bytes > kMaxArenaBytes)
        return {};
    return {round_up(arena->start, pool_bytes), arena->end_of_cut};
}

class PoolHeap final : public SlabHeap {
  public:
    /// `slots` are the words of static data that pointed at the array of arenas, which moves as it grows.
    PoolHeap(std::uint64_t static_data, std::vector<std::uint64_t> slots, std::uint64_t pool_bytes)
        : static_data_(static_data), slots_(std::move(slots)), pool_bytes_(pool_bytes) {}

    [[nodiscard]] std::string_view name() const override { return "pymalloc"; }
    [[nodiscard]] const ObjectModel* objects() const override { return &object_model(); }
    [[nodiscard]] std::uint64_t identity() const override { return static_data_; }
    [[nodiscard]] bool belongs_to_runtime() const override { return true; }
    /// pymalloc has no trim: an arena is unmapped when its last block is freed.
    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& /*totals*/) const override { return {}; }

  protected:
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        std::vector<AddressRange> arenas = read_arenas(reader);
        sort_by_start(arenas);
        for (const AddressRange& arena : arenas) {
            for (std::uint64_t pool = std::max(arena.start, walk.position()); pool < arena.end; pool += pool_bytes_)
                walk.visit({pool, pool + pool_bytes_});
        }
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        const std::uint64_t start = round_down(address, pool_bytes_);
        const auto pool = reader.get<PoolHeader>(start);
        if (!pool) return ReadStatus::Absent;
        if (!cut_pools(arena_record(reader, arena_array(reader), pool->arena), pool_bytes_).contains(start))
            return ReadStatus::Torn;
        slab.range = {start, start + pool_bytes_};
        if (pool->used == 0) return ReadStatus::Sound;
        slab.has_header = true;
        const std::uint64_t size = pool->block_bytes();
        if (pool->pool_bytes() != pool_bytes_ || pool->end_of_cut < sizeof *pool ||
            !slab.cut(start + sizeof *pool, size, (pool->end_of_cut - sizeof *pool) / size, Slot::Used))
            return ReadStatus::Torn;
        const auto free = slab.mark_list(pool->first_free, Slot::Free,
                                         [&](std::uint64_t node) { return reader.get<std::uint64_t>(node); });
        return free && *free + pool->used == slab.slots.size() ? ReadStatus::Sound : ReadStatus::Torn;
    }

  private:
    /// The lowest pointer is the array. The other slots are list heads, which point at later records or are null.
    std::uint64_t arena_array(TableReader& reader) const {
        std::uint64_t lowest = UINT64_MAX;
        for (const std::uint64_t slot : slots_) {
            if (const std::uint64_t record = reader.word(slot); record != 0) lowest = std::min(lowest, record);
        }
        return lowest;
    }

    /// The array starts with 16 records and doubles. Its length cannot be found by shape, so continue while most
    /// records of the last doubling are valid: arenas whose first pool has their index, or unused records that link
    /// into the array.
    std::vector<AddressRange> read_arenas(TableReader& reader) const {
        const std::uint64_t array = arena_array(reader);
        std::vector<AddressRange> arenas;
        for (std::uint64_t first = 0, end = 16; end <= kMaxArenas; first = end, end *= 2) {
            std::uint64_t sound = 0;
            for (std::uint64_t index = first; index < end; index++) {
                const auto record = arena_record(reader, array, index);
                const AddressRange pools = cut_pools(record, pool_bytes_);
                const std::uint64_t blind_reads = reader.blind_reads();
                const auto pool = pools.start < pools.end ? reader.get<PoolHeader>(pools.start) : std::nullopt;
                if (pool ? pool->arena == index : reader.blind_reads() != blind_reads) {
                    arenas.push_back(pools);
                    sound++;
                } else if (record && record->start == 0 && (record->next - array) % sizeof *record == 0 &&
                           (record->next - array) / sizeof *record < kMaxArenas) {
                    sound++;
                }
            }
            if (sound * 2 < end - first) break;
        }
        return arenas;
    }

    std::uint64_t static_data_;
    std::vector<std::uint64_t> slots_;
    std::uint64_t pool_bytes_;
};

/// Pools with free blocks are in a ring for each class, whose head in static data is laid out like a pool's header.
std::optional<std::pair<std::uint64_t, PoolHeader>> any_pool(TableReader& reader, const StaticData& data) {
    std::optional<std::pair<std::uint64_t, PoolHeader>> found;
    data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
        if (!is_pointer(word, TableReader::kPageBytes) || !reader.is_anonymous(word)) return true;
        const auto pool = reader.get<PoolHeader>(word);
        if (pool && pool->previous + offsetof(PoolHeader, next) == place && pool->block_bytes() <= kMaxBlockBytes &&
            std::has_single_bit(pool->pool_bytes()) && pool->pool_bytes() >= TableReader::kPageBytes &&
            word % pool->pool_bytes() == 0)
            found = {word, *pool};
        return !found;
    });
    return found;
}

}  // namespace

Heaps find_heaps(MemoryReader& memory) {
    constexpr std::uint64_t kMinInterpreterDataBytes = 128 << 10;
    TableReader reader(memory);
    Heaps heaps;
    for (const StaticData& data : static_data(memory, kMinInterpreterDataBytes)) {
        const auto known = any_pool(reader, data);
        if (!known) continue;
        const std::uint64_t pool_bytes = known->second.pool_bytes();
        std::vector<std::uint64_t> slots;
        data.scan(reader, [&](std::uint64_t place, std::uint64_t array) {
            if (is_pointer(array, 16) && !data.contains(array) && reader.is_anonymous(array) &&
                cut_pools(arena_record(reader, array, known->second.arena), pool_bytes).contains(known->first))
                slots.push_back(place);
            return slots.size() < 8;
        });
        if (!slots.empty())
            add_heap(heaps, std::make_unique<PoolHeap>(data.start, std::move(slots), pool_bytes), memory);
    }
    return heaps;
}

}  // namespace heaptap::python
