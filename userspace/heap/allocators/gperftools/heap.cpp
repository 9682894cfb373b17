#include "heap/allocators/gperftools/heap.h"

#include <set>

#include "base/units.h"
#include "heap/allocators/gperftools/span_map.h"

namespace heaptap::gperftools {
namespace {

/// A thread's cache begins with one of these for each class (thread_cache.h).
struct ThreadFreeList {
    std::uint64_t head;
    std::uint32_t length;
    std::array<std::uint32_t, 3> limits;
    std::uint32_t object_bytes;
    std::uint32_t padding;
};

constexpr std::uint64_t kMaxThreadCacheBytes = 128 * sizeof(ThreadFreeList) + 128;
constexpr std::size_t kMaxListLength = 16384;

bool is_thread_cache(TableReader& reader, const SpanMap& map, std::uint64_t address) {
    if (!is_pointer(address)) return false;
    for (std::size_t size_class = 1; size_class < 8; size_class++) {
        const auto list = reader.get<ThreadFreeList>(address + size_class * sizeof(ThreadFreeList));
        if (!list || list->object_bytes != map.class_sizes[size_class]) return false;
    }
    return true;
}

/// Reads a free list. Returns nothing if it contains anything but objects of `size_class`.
std::optional<std::vector<std::uint64_t>> read_objects(TableReader& reader, const SpanMap& map, std::uint64_t head,
                                                       std::size_t size_class) {
    std::vector<std::uint64_t> objects;
    for (std::uint64_t node = head; node != 0; node = reader.word(node)) {
        if (objects.size() == kMaxListLength || !map.is_object(reader, node, size_class)) return std::nullopt;
        objects.push_back(node);
    }
    return objects;
}

/// A busy thread pops objects while the list is read. Retry until the length matches, or else keep the closest reading.
std::vector<std::uint64_t> read_thread_list(TableReader& reader, const SpanMap& map, std::uint64_t place,
                                            std::size_t size_class) {
    constexpr int kMaxReadings = 16;
    std::vector<std::uint64_t> best;
    std::size_t best_error = SIZE_MAX;
    for (int count = 0; count < kMaxReadings && best_error != 0; count++) {
        if (count > 0) reader.forget();
        const auto list = reader.get<ThreadFreeList>(place);
        auto objects = list ? read_objects(reader, map, list->head, size_class) : std::nullopt;
        if (!objects || objects->size() > list->length || list->length - objects->size() >= best_error) continue;
        best_error = list->length - objects->size();
        best = std::move(*objects);
    }
    return best;
}

void add_objects(Caches& caches, const std::vector<std::uint64_t>& objects) {
    if (caches.blocks.size() < Caches::kMaxBlocks)
        caches.blocks.insert(caches.blocks.end(), objects.begin(), objects.end());
}

class SpanHeap final : public SlabHeap {
  public:
    /// `thread_slots` are the words of .bss that point at threads' caches. One is the head of their list.
    SpanHeap(SpanMap map, std::vector<std::uint64_t> thread_slots)
        : map_(std::move(map)), thread_slots_(std::move(thread_slots)) {}

    [[nodiscard]] std::string_view name() const override { return "tcmalloc"; }
    [[nodiscard]] std::uint64_t identity() const override { return map_.tree.root; }

    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& totals) const override {
        std::vector<std::string> advice;
        if (is_worth_advice(totals.releasable_bytes, totals)) {
            advice.push_back("MallocExtension_ReleaseFreeMemory() would return " +
                             format_bytes(totals.releasable_bytes) +
                             ". With TCMALLOC_AGGRESSIVE_DECOMMIT=1, pages are returned as they become free.");
        }
        if (is_worth_advice(totals.cached_bytes, totals)) {
            advice.push_back("Caches hold " + format_bytes(totals.cached_bytes) +
                             ". A lower TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES would shrink those of threads.");
        }
        return advice;
    }

  protected:
    // An unused span record still points at a block, so whole pages of records are reported as tables.
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        constexpr std::size_t kMaxRecordPages = 1 << 18;
        std::set<std::uint64_t> record_pages;
        map_.tree.list(reader, walk, [&](AddressRange page, std::uint64_t record) {
            if (is_pointer(record) && record_pages.size() < kMaxRecordPages)
                record_pages.insert(round_down(record, TableReader::kPageBytes));
            walk.visit(page);
        });
        for (const std::uint64_t page : record_pages) walk.table({page, page + TableReader::kPageBytes});
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        return map_.read(reader, address, slab);
    }

    Caches read_caches(TableReader& reader) override {
        const std::size_t classes = map_.class_sizes.size();
        Caches caches;
        for (const std::uint64_t cache : thread_caches(reader)) {
            caches.tables.push_back({cache, cache + classes * sizeof(ThreadFreeList)});
            for (std::size_t size_class = 1; size_class < classes; size_class++) {
                add_objects(caches,
                            read_thread_list(reader, map_, cache + size_class * sizeof(ThreadFreeList), size_class));
            }
        }
        caches.tables.push_back({map_.central_lists, map_.central_lists + classes * map_.central_stride});
        for (std::size_t size_class = 1; size_class < classes; size_class++) add_batches(reader, size_class, caches);
        return caches;
    }

  private:
    /// The links between thread caches come after their free lists, at an offset that differs between builds.
    std::set<std::uint64_t> thread_caches(TableReader& reader) const {
        std::set<std::uint64_t> found;
        std::vector<std::uint64_t> pending;
        const auto consider = [&](std::uint64_t /*place*/, std::uint64_t word) {
            if (found.size() < Caches::kMaxThreads && !found.contains(word) && is_thread_cache(reader, map_, word)) {
                found.insert(word);
                pending.push_back(word);
            }
            return true;
        };
        for (const std::uint64_t slot : thread_slots_) consider(slot, reader.word(slot));
        while (!pending.empty()) {
            const std::uint64_t cache = pending.back();
            pending.pop_back();
            reader.scan({cache + map_.class_sizes.size() * sizeof(ThreadFreeList), cache + kMaxThreadCacheBytes},
                        consider);
        }
        return found;
    }

    void add_batches(TableReader& reader, std::size_t size_class, Caches& caches) const {
        reader.forget();
        const auto list = reader.get<CentralList>(map_.central_lists + size_class * map_.central_stride);
        if (!list || list->batch_count > list->batches.size()) return;
        for (const CentralList::Batch& batch : std::span(list->batches).first(list->batch_count)) {
            const auto objects = read_objects(reader, map_, batch.head, size_class);
            if (objects && !objects->empty() && objects->back() == batch.tail) add_objects(caches, *objects);
        }
    }

    SpanMap map_;
    std::vector<std::uint64_t> thread_slots_;
};

}  // namespace

Heaps find_heaps(MemoryReader& memory) {
    constexpr std::uint64_t kSmallestRootBytes = 256 << 10;
    constexpr std::size_t kMaxThreadSlots = 64;
    TableReader reader(memory);
    Heaps heaps;
    for (const StaticData& data : static_data(memory, kSmallestRootBytes)) {
        auto map = find_span_map(reader, data);
        if (!map) continue;
        std::vector<std::uint64_t> thread_slots;
        data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
            if (is_pointer(word, 64) && reader.is_anonymous(word) && is_thread_cache(reader, *map, word))
                thread_slots.push_back(place);
            return thread_slots.size() < kMaxThreadSlots;
        });
        add_heap(heaps, std::make_unique<SpanHeap>(std::move(*map), std::move(thread_slots)), memory);
    }
    return heaps;
}

}  // namespace heaptap::gperftools
