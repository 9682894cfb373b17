#include "heap/census/inventory.h"

#include <map>
#include <unordered_map>

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxFreeShares = 16;
constexpr std::size_t kMaxArenas = 1 << 16;
constexpr std::size_t kMaxSizes = 1 << 20;
constexpr std::size_t kRecentSizes = 2048;
constexpr std::size_t kMaxReasons = 4;
constexpr std::uint64_t kMaxAddress = std::uint64_t{1} << 57U;

void join_overlaps(std::vector<AddressRange>& ranges) {
    sort_by_start(ranges);
    std::size_t kept = 0;
    for (const AddressRange range : ranges) {
        if (kept > 0 && range.start <= ranges[kept - 1].end) {
            ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
        } else {
            ranges[kept++] = range;
        }
    }
    ranges.resize(kept);
}

std::vector<FreeShare> largest_shares(std::vector<FreeShare> shares) {
    std::erase_if(shares, [](const FreeShare& share) { return share.resident_bytes == 0; });
    std::ranges::stable_sort(shares, std::greater(), &FreeShare::resident_bytes);
    shares.resize(std::min(shares.size(), kMaxFreeShares));
    return shares;
}

bool is_sane(AddressRange range) { return range.start < range.end && range.end <= kMaxAddress; }

/// The witnesses in order of address, each with its index in the request.
using SortedWitnesses = std::vector<std::pair<std::uint64_t, std::size_t>>;

class HeapRecorder final : public HeapVisitor {
  public:
    HeapRecorder(const Pass& pass, const SortedWitnesses& witnesses, Inventory& inventory, const RunObserver& observer,
                 std::uint64_t expected_bytes)
        : pass_(pass),
          witnesses_(witnesses),
          inventory_(inventory),
          observer_(observer),
          heap_(inventory.heaps.size()),
          expected_bytes_(expected_bytes) {}

    void region(AddressRange range, ArenaId arena) override {
        if (!is_sane(range)) return;
        regions_.push_back(range);
        arena_ = std::min<std::size_t>(raw(arena), kMaxArenas - 1);
        if (arena_ >= totals_.free_bytes_by_arena.size()) totals_.free_bytes_by_arena.resize(arena_ + 1);
        for_witnesses_in(range, [&](std::uint64_t /*address*/, Location& witness) {
            if (witness.state != Location::State::Unmapped) return;
            witness.state = Location::State::Free;
            witness.finding = free_memory_key(inventory_, heap_);
        });
    }

    void used(std::span<const BlockRun> runs) override {
        std::uint64_t all_bytes = 0;
        for (const BlockRun& run : runs) {
            const std::uint64_t bytes = run.count * run.stride;
            if (run.usable_bytes == 0 || (run.address | run.stride | run.usable_bytes | bytes) >= kMaxAddress) continue;
            const std::uint32_t size = size_index(run);
            inventory_.counts_by_size[size] += run.count;
            if (const auto untouched = untouched_bytes(pass_.memory, run))
                inventory_.untouched_by_size[size] += untouched;
            if (inventory_.has_blocks) add_blocks(run, size);
            if (!witnesses_.empty()) note_witnesses(run, size);
            if (observer_) observer_(run);
            all_bytes += bytes;
        }
        advance(all_bytes);
    }

    void free(AddressRange range, FreeKind kind, std::uint64_t size_class) override {
        if (!is_sane(range)) return;
        const std::uint64_t resident = pass_.memory.resident_bytes(range);
        (kind == FreeKind::Cached   ? totals_.cached_bytes
         : kind == FreeKind::Pinned ? totals_.pinned_bytes
                                    : totals_.releasable_bytes) += resident;
        totals_.free_bytes_by_arena[arena_] += resident;
        if (size_class != 0 && free_by_class_.size() < kMaxSizes) free_by_class_[size_class] += resident;
        advance(resident);
    }

    void table(AddressRange range) override {
        if (!is_sane(range)) return;
        inventory_.claimed.push_back(range);
        inventory_.table_starts.push_back(range.start);
    }

    void unreadable(AddressRange range, std::string_view reason) override {
        if (!is_sane(range)) return;
        inventory_.unreadable.push_back(range);
        unreadable_bytes_ += size_of(range);
        if (inventory_.reasons.size() < kMaxReasons) inventory_.reasons.emplace(reason);
        for_witnesses_in(range, [](std::uint64_t /*address*/, Location& witness) {
            witness = {.state = Location::State::Unreadable, .finding = kUnreadableKey};
        });
    }

    void finish(const HeapLayout& layout) {
        join_overlaps(regions_);
        inventory_.claimed.insert(inventory_.claimed.end(), regions_.begin(), regions_.end());
        if (layout.belongs_to_runtime()) {
            for (const AddressRange range : regions_) {
                inventory_.runtime_resident_bytes += pass_.memory.resident_bytes(range);
            }
        }
        std::vector<FreeShare> by_arena;
        std::vector<FreeShare> by_class;
        for (const std::uint64_t bytes : totals_.free_bytes_by_arena) by_arena.push_back({by_arena.size(), bytes});
        for (const auto& [size, bytes] : free_by_class_) by_class.push_back({size, bytes});
        Amount used;
        std::uint64_t untouched = 0;
        for (const auto& [size, index] : sizes_) {
            used += inventory_.amount_of_size(index);
            untouched += inventory_.untouched_by_size[index];
        }
        totals_.used_bytes = used.bytes;
        inventory_.heaps.push_back({.allocator = std::string(layout.name()),
                                    .belongs_to_runtime = layout.belongs_to_runtime(),
                                    .used = used,
                                    .cached_bytes = totals_.cached_bytes,
                                    .pinned_bytes = totals_.pinned_bytes,
                                    .releasable_bytes = totals_.releasable_bytes,
                                    .unreadable_bytes = unreadable_bytes_,
                                    .arenas = by_arena.size(),
                                    .free_by_arena = largest_shares(by_arena),
                                    .free_by_size_class = largest_shares(by_class),
                                    .advice = layout.advice(totals_),
                                    .untouched_bytes = untouched});
    }

  private:
    struct KnownSize {
        std::uint64_t stride = 0;
        std::uint64_t usable = 0;
        std::uint32_t index = 0;
    };

    std::uint32_t size_index(const BlockRun& run) {
        KnownSize& recent = recent_sizes_[run.stride / 8 % kRecentSizes];
        if (recent.stride != run.stride || recent.usable != run.usable_bytes) recall_size(run, recent);
        return recent.index;
    }

    [[gnu::noinline]] void recall_size(const BlockRun& run, KnownSize& recent) {
        const auto [entry, is_new] = sizes_.try_emplace({run.stride, run.usable_bytes});
        if (is_new) {
            BlockSize size{run.usable_bytes, run.stride, heap_, inventory_.groups.of_size(heap_, run.stride)};
            if (inventory_.sampling != nullptr) size.weight = inventory_.sampling->interval_of(run.stride);
            entry->second = add_size(size);
            if (std::exchange(size.weight, 0) > 1) add_size(size);  // for witnesses outside the sample
        }
        recent = {run.stride, run.usable_bytes, entry->second};
    }

    std::uint32_t add_size(const BlockSize& size) {
        inventory_.counts_by_size.push_back(0);
        inventory_.untouched_by_size.push_back(0);
        return inventory_.blocks.add_size(size);
    }

    void add_block(std::uint64_t start, std::uint32_t size) {
        try {
            if (inventory_.has_blocks) inventory_.blocks.add(start, size);
        } catch (const OverLimit&) {
            inventory_.has_blocks = false;
            inventory_.blocks.release_blocks();
        }
    }

    [[nodiscard]] bool is_taken(std::uint64_t start, std::uint32_t size) const {
        return inventory_.sampling == nullptr || Sampling::takes(start, inventory_.blocks.sizes()[size].weight);
    }

    void add_blocks(const BlockRun& run, std::uint32_t size) {
        for (std::uint64_t each = 0, start = run.address; each < run.count; each++, start += run.stride) {
            if (is_taken(start, size)) add_block(start, size);
        }
    }

    template <typename Visit>
    void for_witnesses_in(AddressRange range, const Visit& visit) {
        if (range.start >= without_witness_.start && range.end <= without_witness_.end) return;
        auto each = std::ranges::lower_bound(witnesses_, range.start, {}, &SortedWitnesses::value_type::first);
        without_witness_ = {range.start, each == witnesses_.end() ? UINT64_MAX : each->first};
        for (; each != witnesses_.end() && each->first < range.end; ++each) {
            visit(each->first, inventory_.witnesses[each->second]);
        }
    }

    void note_witnesses(const BlockRun& run, std::uint32_t size) {
        const AddressRange range{run.address, run.address + run.count * run.stride};
        for_witnesses_in(range, [&](std::uint64_t address, Location& witness) {
            const std::uint64_t offset = (address - run.address) % run.stride;
            if (offset >= run.usable_bytes) return;
            if (!is_taken(address - offset, size)) add_block(address - offset, size + 1);
            witness = {.state = offset == 0 ? Location::State::BlockStart : Location::State::InsideBlock,
                       .block_address = address - offset,
                       .block_bytes = run.stride,
                       .group = inventory_.groups[inventory_.blocks.sizes()[size].group].key};
        });
    }

    void advance(std::uint64_t bytes) {
        constexpr std::uint64_t kBytesPerReport = 4 << 20;
        done_bytes_ += bytes;
        if (done_bytes_ < next_report_) return;
        next_report_ = done_bytes_ + kBytesPerReport;
        pass_.report("walking the heap", done_bytes_, expected_bytes_);
    }

    const Pass& pass_;
    const SortedWitnesses& witnesses_;
    AddressRange without_witness_;  // saves most searches, since a walk goes in order
    Inventory& inventory_;
    const RunObserver& observer_;
    std::uint32_t heap_;
    std::vector<AddressRange> regions_;
    std::size_t arena_ = 0;
    HeapTotals totals_{.free_bytes_by_arena = {0}};
    std::uint64_t unreadable_bytes_ = 0;
    std::unordered_map<std::uint64_t, std::uint64_t> free_by_class_;
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint32_t> sizes_;
    std::vector<KnownSize> recent_sizes_ = std::vector<KnownSize>(kRecentSizes);
    std::uint64_t expected_bytes_;
    std::uint64_t done_bytes_ = 0;
    std::uint64_t next_report_ = 0;
};

}  // namespace

Key free_memory_key(const Inventory& inventory, std::uint32_t heap) {
    return key_of(inventory.groups.heap_key(heap), "free");
}

void take_inventory(const Pass& pass, const Layouts& layouts, Inventory& inventory, const RunObserver& observer) {
    SortedWitnesses witnesses;
    for (const std::uint64_t address : pass.request.witnesses) witnesses.emplace_back(address, witnesses.size());
    std::ranges::sort(witnesses);
    inventory.witnesses.resize(witnesses.size());
    inventory.has_blocks = pass.request.depth != Depth::Sizes;

    std::uint64_t anonymous_bytes = 0;
    for (const Mapping& mapping : pass.memory.mappings()) anonymous_bytes += pass.memory.sizes(mapping).anonymous_bytes;
    for (const auto& layout : layouts) {
        inventory.groups.add_heap(layout->name());
        HeapRecorder recorder(pass, witnesses, inventory, observer, anonymous_bytes);
        layout->walk(pass.memory, recorder);
        recorder.finish(*layout);
        if (inventory.objects == nullptr) inventory.objects = layout->objects();
    }
    inventory.claimed.insert(inventory.claimed.end(), inventory.unreadable.begin(), inventory.unreadable.end());
    join_overlaps(inventory.claimed);
    join_overlaps(inventory.unreadable);
    try {
        if (inventory.has_blocks) inventory.blocks.finish();
    } catch (const OverLimit&) {
        inventory.has_blocks = false;
        inventory.blocks.release_blocks();
    }
}

}  // namespace heaptap::census
