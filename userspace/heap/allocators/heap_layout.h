// How a census reads one allocator's tables. The process keeps running and may write anything into them, so a walk
// checks all that it reads, and bounds every loop.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/address_range.h"
#include "heap/allocators/object_model.h"
#include "system/process/memory.h"

namespace heaptap {

/// An arena, or whatever else the allocator divides its heap into. Counted from 0 within one HeapLayout.
enum class ArenaId : std::uint32_t {};

/// `count` blocks in use, `stride` bytes apart. The stride is what the allocator set aside for each.
struct BlockRun {
    std::uint64_t address = 0;       // of the first block, as returned to the program
    std::uint64_t usable_bytes = 0;  // of each, from its address on
    std::uint64_t stride = 0;
    std::uint32_t count = 1;
};

enum class FreeKind : std::uint8_t {
    Cached,      // in a cache of a thread or CPU, where the allocator's own counters may call it used
    Pinned,      // shares its pages, slab or span with a block in use
    Releasable,  // the allocator's own trim or purge would return it
};

/// Receives what a walk finds, in any order. The visitor works out how much of each range is resident.
class HeapVisitor {
  public:
    HeapVisitor() = default;
    HeapVisitor(const HeapVisitor&) = delete;
    HeapVisitor& operator=(const HeapVisitor&) = delete;
    virtual ~HeapVisitor() = default;

    /// Memory that the allocator hands out. The blocks and free ranges reported next lie in it. It is not a root.
    virtual void region(AddressRange range, ArenaId arena) = 0;
    virtual void used(std::span<const BlockRun> runs) = 0;
    /// `size_class` is the size of the blocks that the range is set aside for, or 0.
    virtual void free(AddressRange range, FreeKind kind, std::uint64_t size_class) = 0;
    /// The allocator's own records, wherever they are. Pointers in them keep no block alive.
    virtual void table(AddressRange range) = 0;
    /// A part of a region whose blocks could not be told apart. Pointers in it count as roots.
    virtual void unreadable(AddressRange range, std::string_view reason) = 0;
};

/// A census's totals for one heap. All but `used_bytes` count only resident bytes.
struct HeapTotals {
    std::uint64_t used_bytes = 0;
    std::uint64_t cached_bytes = 0;
    std::uint64_t pinned_bytes = 0;
    std::uint64_t releasable_bytes = 0;
    std::vector<std::uint64_t> free_bytes_by_arena;
};

/// One heap of one process, found by the shape of its tables.
class HeapLayout {
  public:
    HeapLayout() = default;
    HeapLayout(const HeapLayout&) = delete;
    HeapLayout& operator=(const HeapLayout&) = delete;
    virtual ~HeapLayout() = default;

    /// The name in snapshots, such as "jemalloc".
    [[nodiscard]] virtual std::string_view name() const = 0;
    /// Distinguishes heaps of the same name. It is stable between searches.
    [[nodiscard]] virtual std::uint64_t identity() const = 0;
    /// Whether a language runtime manages it, and frees its blocks by rules of its own.
    [[nodiscard]] virtual bool belongs_to_runtime() const { return false; }
    /// Null if the layout knows only where the blocks are, and not their types.
    [[nodiscard]] virtual const ObjectModel* objects() const { return nullptr; }
    /// May be called again, with a fresh reader, for a later look at the same process.
    virtual void walk(MemoryReader& memory, HeapVisitor& visitor) = 0;
    /// One sentence for each call or setting that would return memory, given these totals.
    [[nodiscard]] virtual std::vector<std::string> advice(const HeapTotals& totals) const = 0;
};

}  // namespace heaptap
