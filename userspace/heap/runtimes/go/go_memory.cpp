// Go's heap is made of arenas of 64 MiB, at any address. `mheap_.arenas` points at a table with a slot for each
// possible arena. That table and the runtime's others are found by their shape, so no symbols are needed:
// src/runtime/malloc.go, mheap.go and mprof.go, from Go 1.11.
#include "heap/runtimes/go/go.h"

#include <map>

#include "system/arch/cpu.h"

namespace heaptap::go {
namespace {

constexpr std::uint64_t kGoArenaBytes = 64 << 20;
constexpr std::uint64_t kGoArenaSlots = 1 << 22;
/// On x86-64 the first half of the table is for the addresses of the kernel.
constexpr std::uint64_t kGoSlotOfAddressZero = kElfMachine == EM_X86_64 ? kGoArenaSlots / 2 : 0;
constexpr std::size_t kMaxGoArenas = 1 << 16;
constexpr std::size_t kMaxGoTables = 1 << 18;

struct GoArena : AddressRange {
    std::uint64_t record = 0;  // its `heapArena`
};

std::vector<GoArena> read_go_arenas(MemoryReader& memory, std::uint64_t table, std::size_t max_count) {
    std::vector<GoArena> arenas;
    for (const auto& [place, record] : nonzero_words(memory, {table, table + 8 * kGoArenaSlots}, max_count)) {
        const std::uint64_t start = ((place - table) / 8 - kGoSlotOfAddressZero) * kGoArenaBytes;
        arenas.push_back({{start, start + kGoArenaBytes}, record});
    }
    return arenas;
}

class GoFinder final : public MemoryFinder {
  public:
    explicit GoFinder(AddressRange module) : module_(module) {}

    void find(MemoryReader& memory, const std::vector<AddressRange>& /*unclaimed*/, RuntimeMap& map) override {
        map.runtimes.insert(&kRuntime);
        std::vector<FoundWord> pointers = pointers_in_variables(memory, module_, system_page_bytes());
        for (const FoundWord pointer : pointers) {
            if (arena_table_ == 0) try_as_arena_table(memory, pointer.value);
        }
        if (arena_table_ == 0) {
            map.rest = &kGoOrOther;
            return;
        }
        for (const GoArena& arena : read_go_arenas(memory, arena_table_, kMaxGoArenas)) {
            keep(heap_, arena);
            keep(tables_, {arena.record, arena.record + record_bytes_});
        }
        std::erase_if(pointers, [&](FoundWord pointer) { return holds(heap_, pointer.value); });
        steps_left_ = kMaxGoTables;
        for (const FoundWord pointer : pointers) {
            try_as_record_chunks(memory, pointer.value);
            try_as_mark_bits(memory, pointer.value);
        }
        for (const auto& [start, end] : heap_) map.add({start, end}, kGoHeap);
        for (const auto& [start, end] : tables_) map.add({start, end}, kGoTables);
        for (const auto& [start, end] : record_chunks_) map.add({start, end}, kGoTables);
        for (const FoundWord pointer : pointers) map.add(as_list_of_records(memory, pointer), kGoTables);
        // From Go 1.25 the runtime names its mappings, if the kernel supports that.
        for (const Mapping& mapping : memory.mappings()) {
            if (mapping.path.starts_with("[anon: Go:") && !holds(heap_, mapping.start))
                map.add({mapping.start, mapping.end}, kGoTables);
        }
    }

  private:
    /// Maps start to end. The runtime never unmaps these ranges, so they are remembered in case a list changes while it
    /// is read.
    using Ranges = std::map<std::uint64_t, std::uint64_t>;

    static void keep(Ranges& ranges, AddressRange range) {
        if (ranges.size() < kMaxGoTables) ranges.emplace(range.start, range.end);
    }

    static bool holds(const Ranges& ranges, std::uint64_t address) {
        const auto after = ranges.upper_bound(address);
        return after != ranges.begin() && address < std::prev(after)->second;
    }

    bool take_step() { return steps_left_ != 0 && steps_left_-- != 0; }

    // An arena's record has a pointer to a span for each page of 8 KiB, after a bitmap that Go 1.20 halved and 1.22
    // dropped. The table is accepted if one of these spans starts at the page that points to it.
    void try_as_arena_table(MemoryReader& memory, std::uint64_t table) {
        constexpr std::uint64_t kSpansBytes = kGoArenaBytes / 8192 * 8;
        constexpr std::uint64_t kSpanStartOffset = 24;
        constexpr std::uint64_t kPageBitmapsBytes = 8 << 10;
        for (const GoArena& arena : read_go_arenas(memory, table, 4)) {
            if (!is_pointer(arena.record) || memory.mapping_at(arena.start) == nullptr) return;
            for (const std::uint64_t bitmap_bytes : {0, (1 << 20) + (16 << 10), 2 << 20}) {
                const std::uint64_t spans = arena.record + bitmap_bytes;
                for (const auto& [place, span] : nonzero_words(memory, {spans, spans + kSpansBytes}, 16)) {
                    if (word_at(memory, span + kSpanStartOffset) != arena.start + (place - spans) * 1024) continue;
                    arena_table_ = table;
                    known_span_ = span;
                    record_bytes_ = bitmap_bytes + kSpansBytes + kPageBitmapsBytes;
                    return keep(tables_, {table, table + 8 * kGoArenaSlots});
                }
            }
        }
    }

    // Spans and other small records are cut from chunks whose first word points at the chunk before.
    void try_as_record_chunks(MemoryReader& memory, std::uint64_t chunk) {
        constexpr std::uint64_t kChunkBytes = 256 << 10;
        Ranges chain;
        for (; is_pointer(chunk, system_page_bytes()) && !record_chunks_.contains(chunk);
             chunk = word_at(memory, chunk)) {
            if (!take_step() || !chain.emplace(chunk, chunk + kChunkBytes).second) return;
        }
        if (!record_chunks_.contains(chunk) && !holds(chain, known_span_)) return;
        for (const auto& [start, end] : chain) keep(record_chunks_, {start, end});
    }

    // Spans' mark bits lie in four lists of chunks. A chunk begins with its count of used bytes and the next chunk.
    void try_as_mark_bits(MemoryReader& memory, std::uint64_t chunk) {
        constexpr std::uint64_t kChunkBytes = 64 << 10;
        while (is_pointer(chunk, system_page_bytes()) && take_step()) {
            const auto [taken, next] = words_at<2>(memory, chunk);
            if (taken == 0 || taken % 8 != 0 || taken > 2 * kChunkBytes || next % system_page_bytes() != 0) return;
            keep(tables_, {chunk, chunk + kChunkBytes});
            chunk = next;
        }
    }

    /// The slice of all spans, or the profiler's hash table. Empty if it is neither.
    AddressRange as_list_of_records(MemoryReader& memory, FoundWord pointer) const {
        constexpr std::uint64_t kHashTableSlots = 179'999;
        constexpr std::uint64_t kMinSpanSlots = 8192;
        const auto [start, length, capacity] = words_at<3>(memory, pointer.place);
        if (holds(record_chunks_, start) || holds(tables_, start)) return {};
        const bool is_slice = length != 0 && length <= capacity && capacity >= kMinSpanSlots && capacity >> 32U == 0;
        if (is_slice && !holds(record_chunks_, word_at(memory, start))) return {};
        const AddressRange list{start,
                                round_up(start + 8 * (is_slice ? capacity : kHashTableSlots), system_page_bytes())};
        const std::vector<FoundWord> first = nonzero_words(memory, list, 16);
        const auto is_record = [&](FoundWord word) { return holds(record_chunks_, word.value); };
        return !first.empty() && std::ranges::all_of(first, is_record) ? list : AddressRange{};
    }

    AddressRange module_;
    std::uint64_t arena_table_ = 0;
    std::uint64_t known_span_ = 0;
    std::uint64_t record_bytes_ = 0;
    std::size_t steps_left_ = 0;  // shared by all lists in this look
    Ranges heap_;
    Ranges record_chunks_;
    Ranges tables_;
};

}  // namespace

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded) {
    return loaded.file->is_go() ? std::make_unique<GoFinder>(loaded.module) : nullptr;
}

}  // namespace heaptap::go
