#include "heap/allocators/jemalloc/thread_caches.h"

#include <algorithm>
#include <set>

namespace heaptap::jemalloc {
namespace {

constexpr std::uint64_t kBinBytes = 24;
constexpr std::uint64_t kMaxStackBytes = 65536;
constexpr std::size_t kMaxBins = 128;
constexpr std::size_t kMinBins = 8;
constexpr std::uint64_t kMaxStateBytes = 2048;  // bounds the offsets of the link and of the bins

/// The filled part of a bin's stack, which grows down. `after` is the end of the previous bin's stack, where this one
/// begins, or 0 for the first bin.
std::optional<AddressRange> read_bin(TableReader& reader, std::uint64_t place, RecordFormat format,
                                     std::uint64_t after) {
    const auto words = reader.get<std::array<std::uint64_t, 3>>(place);
    if (!words) return std::nullopt;
    if (format == RecordFormat::Extent52) {
        const std::uint64_t bytes = ((*words)[0] >> 32) * 8;
        const std::uint64_t end = (*words)[2];
        if (!is_pointer(end) || bytes > kMaxStackBytes) return std::nullopt;
        if (after != 0 && (end <= after || end - after > kMaxStackBytes || end - bytes < after)) return std::nullopt;
        return AddressRange{end - bytes, end};
    }
    // The top of the stack is a pointer. Of its two ends, only the low 16 bits are kept.
    const std::uint64_t top = (*words)[0];
    const std::uint64_t end = top + static_cast<std::uint16_t>(((*words)[2] >> 32) - top);
    const std::uint64_t start = top - static_cast<std::uint16_t>(top - ((*words)[2] >> 16));
    if (!is_pointer(top) || end % 8 != 0 || start == end || end - start >= kMaxStackBytes) return std::nullopt;
    return after == 0 || start == after ? std::optional(AddressRange{top, end}) : std::nullopt;
}

std::vector<AddressRange> read_bins(TableReader& reader, std::uint64_t place, RecordFormat format) {
    // In 5.2 other fields lie between the bins of small classes and those of large ones.
    int gap_words_left = format == RecordFormat::Extent52 ? 24 : 0;
    std::vector<AddressRange> stacks;
    while (stacks.size() < kMaxBins) {
        const std::uint64_t after = stacks.empty() ? 0 : stacks.back().end;
        if (const auto stack = read_bin(reader, place, format, after)) {
            stacks.push_back(*stack);
            place += kBinBytes;
        } else if (stacks.size() >= kMinBins && gap_words_left-- > 0) {
            place += 8;
        } else {
            break;
        }
    }
    if (stacks.size() < kMinBins) stacks.clear();
    return stacks;
}

/// Whether the words at `offset` are the next and the previous member of a ring.
bool is_ring(TableReader& reader, std::uint64_t member, std::uint64_t offset) {
    const std::uint64_t next = reader.word(member + offset);
    const std::uint64_t previous = reader.word(member + offset + 8);
    return is_pointer(next) && is_pointer(previous) && reader.word(next + offset + 8) == member &&
           reader.word(previous + offset) == member;
}

std::optional<ThreadList> as_thread_list(TableReader& reader, std::uint64_t state, RecordFormat format) {
    for (std::uint64_t bins = 0; bins < kMaxStateBytes; bins += 8) {
        if (read_bins(reader, state + bins, format).empty()) continue;
        for (std::uint64_t link = 0; link < kMaxStateBytes; link += 8) {
            if (is_ring(reader, state, link)) return ThreadList{{}, link, bins};
        }
        break;
    }
    return std::nullopt;
}

void add_ring(TableReader& reader, std::uint64_t member, std::uint64_t link_offset, std::set<std::uint64_t>& members) {
    while (is_pointer(member) && members.size() < Caches::kMaxThreads && members.insert(member).second)
        member = reader.word(member + link_offset);
}

bool is_thread_state(TableReader& reader, const ThreadList& list, std::uint64_t state, RecordFormat format) {
    return is_ring(reader, state, list.link_offset) && !read_bins(reader, state + list.bins_offset, format).empty();
}

/// The state of an exited thread is a ring of one, with empty bins whose stacks have been freed.
std::set<std::uint64_t> running_threads(TableReader& reader, const ThreadList& list, RecordFormat format) {
    std::set<std::uint64_t> states;
    std::set<std::uint64_t> doubtful;
    for (const std::uint64_t slot : list.slots) {
        const std::uint64_t state = reader.word(slot);
        if (states.contains(state) || !is_thread_state(reader, list, state, format)) continue;
        const bool is_empty = std::ranges::all_of(read_bins(reader, state + list.bins_offset, format),
                                                  [](AddressRange stack) { return stack.start == stack.end; });
        const bool is_alone = reader.word(state + list.link_offset) == state;
        add_ring(reader, state, list.link_offset, is_empty && is_alone ? doubtful : states);
    }
    return states.empty() && doubtful.size() == 1 ? doubtful : states;
}

/// A cache made by `tcache.create`, as Redis does for Lua, belongs to no thread. In builds with statistics it shares a
/// ring with the caches of its arena's threads, whose members are {next, previous, bins}.
void add_caches_of_arena(TableReader& reader, std::uint64_t state, std::uint64_t bins, std::set<std::uint64_t>& seen) {
    reader.scan({state, state + kMaxStateBytes}, [&](std::uint64_t place, std::uint64_t word) {
        if (word != bins || !is_ring(reader, place - 16, 0)) return true;
        add_ring(reader, place - 16, 0, seen);
        return false;
    });
}

}  // namespace

// The list's head is in the same .bss as the tree's root, and near it: the linker keeps jemalloc's variables together.
std::optional<ThreadList> find_thread_list(TableReader& reader, const StaticData& data, const ExtentMap& map) {
    constexpr std::size_t kMaxCandidates = 4096;
    const AddressRange root = map.tree.root_range();
    std::vector<std::uint64_t> places;
    data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
        if (is_pointer(word) && !root.contains(place) && reader.is_anonymous(word)) places.push_back(place);
        return true;
    });
    std::ranges::sort(places, {},
                      [&](std::uint64_t place) { return place < root.start ? root.start - place : place - root.end; });
    places.resize(std::min(places.size(), kMaxCandidates));
    std::optional<ThreadList> list;
    for (const std::uint64_t place : places) {
        const std::uint64_t state = reader.word(place);
        if (!list) list = as_thread_list(reader, state, map.format);
        if (list && is_thread_state(reader, *list, state, map.format)) list->slots.push_back(place);
    }
    return list;
}

Caches read_thread_caches(TableReader& reader, const ThreadList& list, RecordFormat format) {
    std::set<std::uint64_t> rows;
    std::set<std::uint64_t> descriptors;
    for (const std::uint64_t state : running_threads(reader, list, format)) {
        rows.insert(state + list.bins_offset);
        add_caches_of_arena(reader, state, state + list.bins_offset, descriptors);
    }
    for (const std::uint64_t descriptor : descriptors) rows.insert(reader.word(descriptor + 16));

    Caches caches;
    for (const std::uint64_t row : rows) {
        reader.forget();
        const std::vector<AddressRange> stacks = read_bins(reader, row, format);
        if (stacks.empty()) continue;
        // The stacks are in a block of the heap, and keep stale pointers to blocks that have since been allocated.
        caches.own_blocks.push_back(stacks.front().end - 8);
        for (const AddressRange& stack : stacks) {
            for (std::uint64_t place = stack.start; place < stack.end; place += 8) {
                if (caches.blocks.size() == Caches::kMaxBlocks) return caches;
                caches.blocks.push_back(reader.word(place));
            }
        }
    }
    return caches;
}

}  // namespace heaptap::jemalloc
