#include "heap/allocators/mimalloc/heap.h"

#include <algorithm>
#include <bit>

#include "base/units.h"
#include "heap/allocators/mimalloc/page.h"

namespace heaptap::mimalloc {

std::optional<std::uint64_t> next_block(TableReader& reader, std::uint64_t node, const Keys& keys,
                                        std::uint64_t owner) {
    const auto link = reader.get<std::uint64_t>(node);
    if (!link || !keys) return link;
    const auto [first, second] = *keys;
    const std::uint64_t decoded = std::rotr(*link - first, static_cast<int>(first % 64)) ^ second;
    return decoded == owner ? 0 : decoded;
}

ReadStatus read_blocks(TableReader& reader, const Page& page, Slab& slab) {
    if (page.used > page.capacity || page.capacity > page.reserved ||
        !slab.cut(page.start, page.block_bytes, page.capacity, Slot::Used))
        return ReadStatus::Torn;
    slab.prefetch(reader, page.capacity - page.used);
    const auto next = [&](std::uint64_t node) { return next_block(reader, node, page.keys, page.record); };
    const auto free = slab.mark_list(page.free, Slot::Free, next);
    const auto local = slab.mark_list(page.local_free, Slot::Free, next);
    const auto remote = slab.mark_list(page.thread_free & ~std::uint64_t{3}, Slot::Cached, next);
    if (!free || !local || !remote || *free + *local + page.used != page.capacity) return ReadStatus::Torn;
    if (*remote == page.used) {
        std::ranges::fill(slab.slots, Slot::Free);
        slab.free_kind = FreeKind::Releasable;
    }
    return ReadStatus::Sound;
}

std::vector<std::string> PagedHeap::advice(const HeapTotals& totals) const {
    std::vector<std::string> advice;
    if (is_worth_advice(totals.releasable_bytes, totals)) {
        advice.push_back("mi_collect(true), called by each thread that allocates, would return " +
                         format_bytes(totals.releasable_bytes) +
                         ". With MIMALLOC_PURGE_DELAY=0 (before 2.1, MIMALLOC_DECOMMIT_DELAY=0), pages are returned as "
                         "they become free.");
    }
    if (is_worth_advice(totals.cached_bytes, totals)) {
        advice.push_back(format_bytes(totals.cached_bytes) +
                         " was freed by other threads, and waits for the threads that allocated it. They take it back "
                         "when they call mi_collect.");
    }
    return advice;
}

Heaps find_heaps(MemoryReader& memory) {
    TableReader reader(memory);
    Heaps heaps;
    find_segment_heap(reader, heaps);
    find_page_map_heaps(reader, heaps);
    return heaps;
}

}  // namespace heaptap::mimalloc
