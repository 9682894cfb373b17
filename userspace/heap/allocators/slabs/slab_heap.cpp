#include "heap/allocators/slabs/slab_heap.h"

#include <algorithm>

#include "heap/allocators/slabs/slab_walk.h"

namespace heaptap {
namespace {

// A slab's count must agree with its bitmap or free lists. After this many failed readings, the slab is unreadable.
constexpr int kMaxSlabReadings = 8;

class UseDetector final : public HeapVisitor {
  public:
    void region(AddressRange /*range*/, ArenaId /*arena*/) override {}
    void used(std::span<const BlockRun> runs) override {
        for (const BlockRun& run : runs) used_bytes += run.stride * run.count;
    }
    void free(AddressRange range, FreeKind kind, std::uint64_t /*size_class*/) override {
        if (kind == FreeKind::Releasable) freed_bytes += memory->resident_bytes(range);
    }
    void table(AddressRange /*range*/) override {}
    void unreadable(AddressRange range, std::string_view /*reason*/) override { used_bytes += range.end - range.start; }

    MemoryReader* memory = nullptr;
    std::uint64_t used_bytes = 0;
    std::uint64_t freed_bytes = 0;
};

void mark_used_slots(const std::vector<std::uint64_t>& sorted, Slot state, Slab& slab) {
    for (auto each = std::ranges::lower_bound(sorted, slab.first); each != sorted.end(); ++each) {
        Slot* slot = slab.slot_at(*each);
        if (slot == nullptr) break;
        if (*slot == Slot::Used) *slot = state;
    }
}

}  // namespace

void Slab::reset() {
    slots.clear();
    offsets.clear();
    *this = {.slots = std::move(slots), .offsets = std::move(offsets)};
}

bool Slab::cut(std::uint64_t first_slot, std::uint64_t slot_bytes, std::uint64_t count, Slot state) {
    if (!range.contains(first_slot) || first_slot % 8 != 0 || slot_bytes == 0 || slot_bytes % 8 != 0) return false;
    if (count > kMaxSlots || count > (range.end - first_slot) / slot_bytes) return false;
    first = first_slot;
    stride = slot_bytes;
    slots.assign(count, state);
    return true;
}

void Slab::prefetch(TableReader& reader, std::uint64_t free_count) const {
    const std::uint64_t bytes = slots.size() * stride;
    if (bytes > TableReader::kPageBytes && free_count >= 2 * bytes / TableReader::kPageBytes && stride <= 1024)
        reader.prefetch({first, first + bytes});
}

Caches SlabHeap::sorted_caches(TableReader& reader) {
    Caches caches = read_caches(reader);
    std::ranges::sort(caches.blocks);
    std::ranges::sort(caches.own_blocks);
    return caches;
}

ReadStatus SlabHeap::read_settled(TableReader& reader, std::uint64_t address, const Caches& caches, Slab& slab) {
    for (int count = 1;; count++) {
        slab.reset();
        const std::uint64_t blind_reads = reader.blind_reads();
        const ReadStatus reading = read_slab(reader, address, slab);
        if (!reader.spend(slab.slots.size() / 8) ||
            (reading != ReadStatus::Sound && reader.blind_reads() != blind_reads))
            return ReadStatus::Torn;
        if (reading == ReadStatus::Sound) {
            mark_used_slots(caches.blocks, Slot::Cached, slab);
            mark_used_slots(caches.own_blocks, Slot::Table, slab);
        }
        if (reading != ReadStatus::Torn || count == kMaxSlabReadings) return reading;
        reader.forget();
    }
}

void SlabHeap::walk(MemoryReader& memory, HeapVisitor& visitor) {
    TableReader reader(memory);
    SlabWalk(*this, reader, visitor).run();
}

bool SlabHeap::is_in_use(MemoryReader& memory) {
    // Enough to walk the tables of an empty heap.
    constexpr std::uint64_t kMaxSteps = 400'000;
    // An allocator's own startup stays within these two limits. One that does has no heap in a census.
    constexpr std::uint64_t kMaxIdleUsedBytes = 256;
    constexpr std::uint64_t kMaxIdleFreedBytes = 4 << 20;
    TableReader reader(memory, kMaxSteps);
    UseDetector detector;
    detector.memory = &memory;
    SlabWalk(*this, reader, detector).run();
    return reader.exhausted() || detector.used_bytes > kMaxIdleUsedBytes || detector.freed_bytes > kMaxIdleFreedBytes;
}

void add_heap(Heaps& heaps, std::unique_ptr<SlabHeap> heap, MemoryReader& memory) {
    if (heap && heap->is_in_use(memory)) heaps.push_back(std::move(heap));
}

bool is_worth_advice(std::uint64_t bytes, const HeapTotals& totals) {
    constexpr std::uint64_t kMinBytes = 8 << 20;
    const std::uint64_t all = totals.used_bytes + totals.cached_bytes + totals.pinned_bytes + totals.releasable_bytes;
    return bytes >= kMinBytes && bytes >= all / 5;
}

}  // namespace heaptap
