#include "heap/allocators/glibc/arenas.h"

#include <cstring>

#include "heap/allocators/glibc/chain.h"
#include "heap/allocators/glibc/format.h"

namespace heaptap::glibc {
namespace {

constexpr std::size_t kMaxArenas = 1 << 14;
constexpr std::size_t kMaxSegments = 1 << 18;
constexpr std::size_t kMaxCopies = 16;
constexpr std::uint64_t kMaxDataBytes = std::uint64_t{256} << 20;  // searched in each mapping of a file

// In struct malloc_state, from the start of the bins.
constexpr std::uint64_t kLastBin = 2016;
constexpr std::uint64_t kNextArena = 2048;
// The bins' offset in an arena: until 2.26; from 2.27, with have_fastchunks; from 2.43, without fast bins.
constexpr std::array<std::uint64_t, 3> kBinsOffsets = {104, 112, 24};

std::uint64_t word_at(MemoryReader& memory, std::uint64_t address) {
    return memory.value_at<std::uint64_t>(address).value_or(0);
}

/// The last bin is never used, so both its links always point at itself.
bool has_empty_last_bin(MemoryReader& memory, std::uint64_t bins) {
    const std::uint64_t self = bins + kLastBin - kHeader;
    return memory.value_at<std::array<std::uint64_t, 2>>(bins + kLastBin) == std::array{self, self};
}

std::optional<MainArena> main_arena_with_bins(MemoryReader& memory, std::uint64_t bins) {
    for (const std::uint64_t offset : kBinsOffsets) {
        const std::uint64_t address = bins - offset;
        std::uint64_t next = word_at(memory, bins + kNextArena);
        for (std::size_t count = 0; count < kMaxArenas && next != address; count++) {
            if (!has_empty_last_bin(memory, next + offset)) break;
            next = word_at(memory, next + offset + kNextArena);
        }
        if (next != address) continue;
        // After `next` and `next_free` come system_mem and its maximum; from 2.23, a count of threads is before them.
        const std::uint64_t third = word_at(memory, bins + kNextArena + 2 * kWord);
        const bool counts_threads = third == 0 || (third < 100'000 && third % system_page_bytes() != 0);
        return MainArena{address, offset, offset + kNextArena + (counts_threads ? 5 : 4) * kWord};
    }
    return std::nullopt;
}

/// struct malloc_par is recognisable only by its defaults: arena_test is 8, and soon after it n_mmaps_max is 65,536.
std::optional<std::size_t> offset_of_mapped_count(std::span<const std::uint64_t> words) {
    constexpr std::uint64_t kDefaultMostMapped = 65'536;
    for (std::size_t at = 0; at + 6 < words.size(); at++) {
        if (words[at] != 8) continue;
        if (words[at + 2] >> 32U == kDefaultMostMapped) return (at + 2) * kWord;
        // From 2.35, three huge page fields lie in between; later versions have four.
        for (const std::size_t later : {at + 5, at + 6}) {
            if (static_cast<std::uint32_t>(words[later]) == kDefaultMostMapped) return later * kWord - 4;
        }
    }
    return std::nullopt;
}

void search_data(MemoryReader& memory, AddressRange range, std::vector<MainArena>& found) {
    constexpr std::uint64_t kPieceBytes = 1 << 18;
    constexpr std::uint64_t kNearBytes = 1 << 13;  // both are static variables of malloc.c
    std::vector<std::uint64_t> words;
    for (std::uint64_t start = range.start; start < range.end; start += kPieceBytes) {
        words.resize(std::min(kPieceBytes + kWord, range.end - start) / kWord);
        memory.read_resident(start, std::as_writable_bytes(std::span(words)));
        for (std::size_t at = 0; at + 1 < words.size() && found.size() < kMaxCopies; at++) {
            const std::uint64_t address = start + at * kWord;
            if (words[at] != address - kHeader || words[at + 1] != words[at]) continue;
            if (at + 2 < words.size() && words[at + 2] == address) continue;  // a bin before the last
            auto main = main_arena_with_bins(memory, address - kLastBin);
            if (!main) continue;
            std::vector<std::uint64_t> near(2 * kNearBytes / kWord);
            memory.read_resident(main->address - kNearBytes, std::as_writable_bytes(std::span(near)));
            if (const auto offset = offset_of_mapped_count(near)) {
                main->mapped_count_address = main->address - kNearBytes + *offset;
            }
            found.push_back(*main);
        }
    }
}

Arena read_arena(MemoryReader& memory, const MainArena& main, std::uint64_t address) {
    constexpr std::uint32_t kNotContiguous = 2;
    return {.address = address,
            .top = word_at(memory, address + main.top_offset()),
            .system_bytes = word_at(memory, address + main.state_bytes - 2 * kWord),
            .is_contiguous = (memory.value_at<std::uint32_t>(address + 4).value_or(0) & kNotContiguous) == 0};
}

/// The heaps of a non-main arena are aligned to their maximum size, and each links to the previous one.
void add_heaps(MemoryReader& memory, const MainArena& main, const Arena& arena, ArenaId id,
               std::vector<Segment>& segments) {
    struct HeapInfo {
        std::uint64_t arena, previous, size;
    };
    const std::uint64_t info_bytes = arena.address % system_page_bytes();
    // 64 MiB, or four huge pages under glibc.malloc.hugetlb.
    for (const std::uint64_t alignment : {64ULL << 20U, 8ULL << 20U, 4ULL << 30U}) {
        std::uint64_t heap = arena.top & ~(alignment - 1);
        if ((arena.address - info_bytes) % alignment != 0 || word_at(memory, heap) != arena.address) continue;
        const std::size_t first = segments.size();
        while (heap != 0 && heap % alignment == 0 && segments.size() < kMaxSegments) {
            const auto info = memory.value_at<HeapInfo>(heap);
            if (!info || info->arena != arena.address || info->size > alignment || info->size % kHeader != 0) break;
            const std::uint64_t tables = info_bytes + (heap + info_bytes == arena.address ? main.state_bytes : 0);
            if (info->size <= round_up(tables, kHeader)) break;
            segments.push_back({{heap, heap + info->size},
                                heap + round_up(tables, kHeader),
                                heap + alignment,
                                id,
                                arena.address + main.top_offset()});
            // Detect a cycle by comparing with the heap at the midpoint of the list so far.
            if (info->previous == segments[first + (segments.size() - first) / 2].start) break;
            heap = info->previous;
        }
        return;
    }
}

Segment main_segment(const MainArena& main, AddressRange range) {
    return {range, round_up(range.start, kHeader), range.end, ArenaId{0}, main.address + main.top_offset()};
}

/// mp_.sbrk_base follows four counts and two totals; in 2.17, three.
std::uint64_t sbrk_base(MemoryReader& memory, const MainArena& main) {
    if (!main.mapped_count_address) return 0;
    const std::uint64_t field = round_up(*main.mapped_count_address + 16, kWord) + 2 * kWord;
    const std::uint64_t base = word_at(memory, field);
    return base != 0 ? base : word_at(memory, field + kWord);
}

/// The main heap starts at sbrk_base, is system_mem long and ends with the top chunk. The top moves with every new
/// chunk, so if the start must be computed from it, read until two results agree.
std::optional<AddressRange> contiguous_range(MemoryReader& memory, const MainArena& main) {
    constexpr int kMaxTries = 64;
    std::optional<std::uint64_t> last_start;
    for (int tries = 0; tries < kMaxTries; tries++) {
        const Arena arena = read_arena(memory, main, main.address);
        const std::uint64_t base = sbrk_base(memory, main);
        if (arena.top - base < arena.system_bytes && memory.mapping_at(base) != nullptr)
            return AddressRange{base, base + arena.system_bytes};
        const std::uint64_t end = arena.top + (word_at(memory, arena.top + kWord) & ~Header::kFlags);
        const std::uint64_t start = end - arena.system_bytes;
        if (start > arena.top || end < arena.top || end % system_page_bytes() != 0) continue;
        if (start == last_start && memory.mapping_at(start) != nullptr) return AddressRange{start, end};
        last_start = start;
    }
    return std::nullopt;
}

/// A static program allocates its thread-local storage with brk before malloc's first chunk.
std::uint64_t first_chunk_of_brk(ChunkWindow& window, const MainArena& main, AddressRange range) {
    constexpr std::uint64_t kMaxSkippedBytes = 1 << 16;
    for (std::uint64_t at = range.start; at < std::min(range.end, range.start + kMaxSkippedBytes); at += kHeader) {
        if (!window.header(at).has(Header::kPreviousInUse)) continue;
        if (end_of_chain(window, {at, range.end}, main.address + main.top_offset())) return at;
    }
    return range.start;
}

/// Once brk has failed, the main arena maps its memory piece by piece, and keeps no list of the pieces.
void add_scattered(MemoryReader& memory, const MainArena& main, const Arena& arena, std::vector<Segment>& segments) {
    const std::uint64_t page = system_page_bytes();
    std::uint64_t found_bytes = 0;
    ChunkWindow window(memory);
    for (const AddressRange range : anonymous_ranges(memory, segments)) {
        const Mapping* mapping = memory.mapping_at(range.start);
        if (mapping != nullptr && mapping->path == "[heap]") {
            const Segment segment = main_segment(main, {first_chunk_of_brk(window, main, range), range.end});
            segments.push_back(segment);
            found_bytes += segment.end - segment.start;
            continue;
        }
        std::uint64_t at = range.start;
        for (const AddressRange resident : memory.resident_ranges(range)) {
            for (at = std::max(at, resident.start); at < resident.end; at += page) {
                if (found_bytes >= arena.system_bytes || segments.size() >= kMaxSegments) return;
                const Header first = window.peek(at);
                if (first.previous_size != 0 || first.size_and_flags % kHeader != Header::kPreviousInUse) continue;
                const auto end = end_of_chain(window, {at, range.end}, main.address + main.top_offset());
                if (!end) continue;
                segments.push_back(main_segment(main, {at, *end}));
                found_bytes += *end - at;
                at = *end - page;
            }
        }
    }
}

void sort_without_overlaps(std::vector<Segment>& segments) {
    sort_by_start(segments);
    std::uint64_t end = 0;
    std::erase_if(segments, [&](const Segment& segment) {
        if (segment.start < end) return true;
        end = segment.reserved_end;
        return false;
    });
}

}  // namespace

std::vector<MainArena> find_main_arenas(MemoryReader& memory) {
    std::vector<MainArena> found;
    for (const Mapping& mapping : memory.mappings()) {
        if (!mapping.writable || mapping.shared || mapping.inode == 0) continue;
        search_data(memory, {mapping.start, std::min(mapping.end, mapping.start + kMaxDataBytes)}, found);
    }
    // From 2.42 the arena is initialised at startup, even if another allocator gets every call.
    std::erase_if(found, [&](const MainArena& main) {
        const std::vector<Arena> arenas = read_arenas(memory, main);
        const bool has_mapped = main.mapped_count_address && memory.value_at<int>(*main.mapped_count_address) != 0;
        return arenas.size() == 1 && arenas[0].system_bytes == 0 && !has_mapped;
    });
    return found;
}

std::vector<Arena> read_arenas(MemoryReader& memory, const MainArena& main) {
    std::vector<Arena> arenas;
    std::uint64_t address = main.address;
    do {
        arenas.push_back(read_arena(memory, main, address));
        address = word_at(memory, address + main.bins_offset + kNextArena);
    } while (address != main.address && arenas.size() < kMaxArenas && address != arenas[arenas.size() / 2].address &&
             has_empty_last_bin(memory, address + main.bins_offset));
    // A new arena is linked in right after the main one. Order them by age, so that each keeps its number.
    std::reverse(arenas.begin() + 1, arenas.end());
    return arenas;
}

std::vector<Segment> find_segments(MemoryReader& memory, const MainArena& main, const std::vector<Arena>& arenas) {
    std::vector<Segment> segments;
    for (std::uint32_t index = 1; index < arenas.size(); index++) {
        add_heaps(memory, main, arenas[index], ArenaId{index}, segments);
    }
    sort_without_overlaps(segments);
    if (arenas.front().system_bytes == 0) return segments;
    if (const auto range = arenas.front().is_contiguous ? contiguous_range(memory, main) : std::nullopt) {
        segments.push_back(main_segment(main, *range));
    } else {
        add_scattered(memory, main, arenas.front(), segments);
    }
    sort_without_overlaps(segments);
    return segments;
}

std::vector<AddressRange> anonymous_ranges(MemoryReader& memory, const std::vector<Segment>& segments) {
    std::vector<AddressRange> ranges;
    auto segment = segments.begin();
    for (const Mapping& mapping : memory.mappings()) {
        if (!mapping.writable || mapping.shared || !mapping.is_anonymous() || mapping.path == "[stack]") continue;
        for (std::uint64_t start = mapping.start; start < mapping.end;) {
            while (segment != segments.end() && segment->reserved_end <= start) ++segment;
            const std::uint64_t end = segment == segments.end() ? mapping.end : std::min(mapping.end, segment->start);
            if (start < end) ranges.push_back({start, end});
            start = end == mapping.end ? end : segment->reserved_end;
        }
    }
    std::ranges::stable_sort(ranges, {}, [](AddressRange range) { return range.end - range.start; });
    return ranges;
}

}  // namespace heaptap::glibc
