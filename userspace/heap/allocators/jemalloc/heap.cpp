#include "heap/allocators/jemalloc/heap.h"

#include <set>

#include "base/units.h"
#include "heap/allocators/jemalloc/huge_pages.h"
#include "heap/allocators/jemalloc/thread_caches.h"

namespace heaptap::jemalloc {
namespace {

/// The base blocks that contain the aligned addresses in `pieces`, and the older blocks that those link to.
std::vector<AddressRange> find_base_blocks(TableReader& reader, const std::set<std::uint64_t>& pieces) {
    constexpr std::uint64_t kMaxBytesToHeader = 1 << 30;
    constexpr std::size_t kMaxBlocks = 1 << 16;
    std::vector<AddressRange> blocks;
    std::set<std::uint64_t> seen;
    std::uint64_t searched = 0;  // addresses up to this have been searched for headers
    for (const std::uint64_t piece : pieces) {
        std::optional<BaseBlock> block;
        for (std::uint64_t start = piece; !block && start > searched && piece - start < kMaxBytesToHeader;
             start -= kBaseBlockAlignment)
            block = base_block_at(reader, start);
        searched = std::max(searched, block ? block->end - kBaseBlockAlignment : piece);
        for (; block && seen.size() < kMaxBlocks && seen.insert(block->start).second;
             block = base_block_at(reader, block->older))
            blocks.push_back(*block);
    }
    return blocks;
}

class ExtentHeap final : public SlabHeap {
  public:
    ExtentHeap(const ExtentMap& map, std::optional<ThreadList> threads) : map_(map), threads_(std::move(threads)) {}

    [[nodiscard]] std::string_view name() const override { return "jemalloc"; }
    [[nodiscard]] std::uint64_t identity() const override { return map_.tree.root; }

    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& totals) const override {
        std::vector<std::string> advice;
        if (is_worth_advice(totals.releasable_bytes, totals)) {
            advice.push_back("mallctl(\"arena.4096.purge\") would return " + format_bytes(totals.releasable_bytes) +
                             ". With MALLOC_CONF=background_thread:true, idle arenas return theirs unasked.");
        }
        if (is_worth_advice(totals.cached_bytes, totals)) {
            advice.push_back("Threads' caches hold " + format_bytes(totals.cached_bytes) + ". MALLOC_CONF=" +
                             (map_.format == RecordFormat::Edata53 ? "tcache_max:4096" : "tcache:false") +
                             " would shrink them, at some cost in speed.");
        }
        return advice;
    }

  protected:
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        constexpr std::size_t kMaxPieces = 1 << 16;
        std::set<std::uint64_t> pieces;
        map_.tree.list(reader, walk, [&](AddressRange page, std::uint64_t entry) {
            if (pieces.size() < kMaxPieces) pieces.insert(round_down(map_.record_place(entry), kBaseBlockAlignment));
            has_huge_pages_ = has_huge_pages_ || is_cut_from_huge_page(reader, map_, entry);
            walk.visit(page);
        });
        for (const PageTree::Leaf& leaf : map_.tree.leaves(reader))
            pieces.insert(round_down(leaf.place, kBaseBlockAlignment));
        const std::vector<AddressRange> base_blocks = find_base_blocks(reader, pieces);
        for (const AddressRange block : base_blocks) walk.table(block);
        if (!has_huge_pages_) return;
        // No purge that the program can ask for returns these.
        walk.start_over();
        for (const AddressRange part : free_parts_of_huge_pages(reader, base_blocks, map_.tree.page_bytes()))
            walk.free_pages(part, FreeKind::Pinned, {});
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        return map_.read(reader, address, slab);
    }

    Caches read_caches(TableReader& reader) override {
        return threads_ ? read_thread_caches(reader, *threads_, map_.format) : Caches{};
    }

  private:
    ExtentMap map_;
    std::optional<ThreadList> threads_;
    bool has_huge_pages_ = false;
};

}  // namespace

Heaps find_heaps(MemoryReader& memory) {
    constexpr std::uint64_t kSmallestRootBytes = 64 << 10;
    TableReader reader(memory);
    Heaps heaps;
    for (const StaticData& data : static_data(memory, kSmallestRootBytes)) {
        if (const auto map = find_extent_map(reader, data))
            add_heap(heaps, std::make_unique<ExtentHeap>(*map, find_thread_list(reader, data, *map)), memory);
    }
    return heaps;
}

}  // namespace heaptap::jemalloc
