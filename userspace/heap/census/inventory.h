// Walks the heaps, and records their blocks, free memory and tables.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "heap/allocators/heap_layout.h"
#include "heap/census/blocks.h"
#include "heap/census/groups.h"
#include "heap/census/pass.h"
#include "heap/census/sampling.h"

namespace heaptap::census {

using Layouts = std::vector<std::unique_ptr<HeapLayout>>;

struct Inventory {
    explicit Inventory(MemoryBudget& budget, const Sampling* sample = nullptr) : blocks(budget), sampling(sample) {}

    [[nodiscard]] std::uint64_t used_bytes() const {
        std::uint64_t bytes = 0;
        for (const Heap& heap : heaps) bytes += heap.used.bytes;
        return bytes;
    }

    [[nodiscard]] Amount amount_of_size(std::size_t index) const {
        return {counts_by_size[index], counts_by_size[index] * blocks.sizes()[index].stride};
    }

    [[nodiscard]] ClassCounts counts_by_class() const {
        ClassCounts counts;
        for (std::size_t index = 0; index < counts_by_size.size(); index++)
            counts[size_class_of(blocks.sizes()[index].stride)] += counts_by_size[index];
        return counts;
    }

    std::vector<Heap> heaps;
    const ObjectModel* objects = nullptr;  // of the first heap that has one
    GroupTable groups;
    std::vector<std::uint64_t> counts_by_size;     // for each of blocks.sizes()
    std::vector<std::uint64_t> untouched_by_size;  // likewise, in bytes
    BlockIndex blocks;
    bool has_blocks = false;   // if false, only the counts by size are known
    const Sampling* sampling;  // if set, `blocks` has only the sample, and the witnesses

    // Each is sorted, and without overlaps.
    std::vector<AddressRange> claimed;  // regions and tables
    std::vector<AddressRange> unreadable;
    std::vector<std::uint64_t> table_starts;  // some allocators keep a table in a block
    std::uint64_t runtime_resident_bytes = 0;
    std::set<std::string> reasons;  // why parts of a heap are unreadable

    /// Witnesses outside all heaps are still Unmapped at this stage.
    std::vector<Location> witnesses;
};

/// The bytes of the blocks' pages that were never touched, and so cost nothing. 0 for small blocks.
inline std::uint64_t untouched_bytes(MemoryReader& memory, const BlockRun& run) {
    constexpr std::uint64_t kMinBytesOfBlock = 8 << 10;
    if (run.usable_bytes < kMinBytesOfBlock) return 0;
    const AddressRange range{run.address, run.address + (run.count - 1) * run.stride + run.usable_bytes};
    return size_of(range) - std::min(size_of(range), memory.touched_bytes(range));
}

constexpr Key kUnreadableKey = key_of(MemoryKind::Mapping, "unreadable parts of the heap");

/// The key of the finding for a heap's free memory.
Key free_memory_key(const Inventory& inventory, std::uint32_t heap);

using RunObserver = std::function<void(const BlockRun&)>;

void take_inventory(const Pass& pass, const Layouts& layouts, Inventory& inventory, const RunObserver& observer = {});

}  // namespace heaptap::census
