#include "heap/allocators/glibc/caches.h"

#include <cstring>

#include "heap/allocators/glibc/format.h"

namespace heaptap::glibc {
namespace {

constexpr std::size_t kMaxListedChunks = 1 << 24;
constexpr std::size_t kSmallBins = 64;
constexpr std::size_t kMaxCacheBins = 76;

/// struct tcache_perthread_struct: a count for each bin, then a list for each.
struct ThreadCache {
    std::size_t bins = 0;
    std::array<std::uint16_t, kMaxCacheBins> counts{};
    std::array<std::uint64_t, kMaxCacheBins> heads{};
    std::uint64_t heads_address = 0;

    /// Until 2.41 a bin counts its chunks. From 2.42 it counts free slots, so empty bins share one nonzero count.
    [[nodiscard]] bool do_counts_match() const {
        constexpr int kMaxTornBins = 2;
        const auto empty_bin = std::ranges::find(heads, 0) - heads.begin();
        const std::uint16_t when_empty = bins == kSmallBins ? 0 : counts[empty_bin % kMaxCacheBins];
        if (bins != kSmallBins && when_empty == 0) return false;
        int torn = 0;
        int filled = 0;
        for (std::size_t bin = 0; bin < bins; bin++) {
            torn += (heads[bin] == 0) != (counts[bin] == when_empty) ? 1 : 0;
            filled += heads[bin] != 0 && counts[bin] != when_empty ? 1 : 0;
        }
        return filled > 0 && torn <= kMaxTornBins;
    }
};

std::optional<ThreadCache> read_thread_cache(MemoryReader& memory, std::uint64_t address) {
    const std::uint64_t size = memory.value_at<Header>(address).value_or(Header{}).size();
    if (!is_size_of_thread_cache(size)) return std::nullopt;
    ThreadCache cache{.bins = size == 0x300 ? kMaxCacheBins : kSmallBins};
    const std::size_t count_bytes = size == 0x250 ? 1 : 2;
    std::array<std::byte, 0x300> bytes{};
    memory.read_resident(address + kHeader, std::span(bytes).first(cache.bins * (count_bytes + kWord)));
    for (std::size_t bin = 0; bin < cache.bins; bin++) {
        std::memcpy(&cache.counts[bin], &bytes[bin * count_bytes], count_bytes);
    }
    std::memcpy(cache.heads.data(), &bytes[cache.bins * count_bytes], cache.bins * kWord);
    cache.heads_address = address + kHeader + cache.bins * count_bytes;
    return cache;
}

}  // namespace

std::optional<CacheLists::Link> CacheLists::link_at(const List& list, std::uint64_t pointer) {
    const std::uint64_t chunk = pointer - list.link_offset;
    if (chunk % kHeader != 0 || find_containing(segments_, chunk) == nullptr) return std::nullopt;
    const auto words = memory_.value_at<std::array<std::uint64_t, 2>>(chunk + kWord);
    if (!words) return std::nullopt;
    const std::uint64_t size = words->front() & ~Header::kFlags;
    return size >= list.min_size && size <= list.max_size ? std::optional(Link{chunk, words->back()}) : std::nullopt;
}

bool CacheLists::follow_once(const List& list, bool is_masked, std::vector<std::uint64_t>& chunks) {
    constexpr unsigned kMaskShift = 12;
    const std::uint64_t head = memory_.value_at<std::uint64_t>(list.head_field).value_or(0);
    if (head == 0) return true;
    const std::size_t first = chunks.size();
    for (auto link = link_at(list, head); link;) {
        // Detect a cycle by comparing with the chunk at the midpoint of the list so far.
        const std::size_t length = chunks.size() - first;
        if (length > 0 && chunks[first + length / 2] == link->chunk) return false;
        if (length == list.max_length || chunks.size() == kMaxListedChunks) return false;
        chunks.push_back(link->chunk);
        const std::uint64_t next = link->next ^ (is_masked ? (link->chunk + kHeader) >> kMaskShift : 0);
        if (next == 0) {
            are_links_masked_ |= is_masked;
            return true;
        }
        link = link_at(list, next);
    }
    return false;
}

// Retries, since the process may take chunks from the head and overwrite their links while the list is read.
bool CacheLists::follow(const List& list, std::vector<std::uint64_t>& chunks) {
    constexpr int kMaxTries = 8;
    const std::size_t first = chunks.size();
    std::vector<std::uint64_t> longest;
    for (int tries = 0; tries < kMaxTries && longest.size() + first < kMaxListedChunks; tries++) {
        if (follow_once(list, are_links_masked_ || tries % 2 == 0, chunks)) return true;
        if (chunks.size() - first > longest.size()) longest.assign(chunks.begin() + first, chunks.end());
        chunks.resize(first);
    }
    chunks.insert(chunks.end(), longest.begin(), longest.end());
    return false;
}

void CacheLists::add_fast_bins(const MainArena& main, const Arena& arena, std::vector<std::uint64_t>& chunks) {
    constexpr std::uint64_t kFastBins = 10;
    if (main.top_offset() < kFastBins * kWord) return;
    const std::uint64_t heads = arena.address + main.top_offset() - kFastBins * kWord;
    for (std::uint64_t bin = 0; bin < kFastBins; bin++) {
        const std::uint64_t size = kSmallestChunk + bin * kHeader;
        follow({heads + bin * kWord, 0, size, size, kMaxListedChunks}, chunks);
    }
}

bool CacheLists::add_thread_cache(std::uint64_t address, std::vector<std::uint64_t>& chunks) {
    const auto cache = read_thread_cache(memory_, address);
    if (!cache || !cache->do_counts_match()) return false;
    const auto is_no_chunk = [&](std::uint64_t head) {
        return head != 0 && (head % kHeader != 0 || find_containing(segments_, head) == nullptr);
    };
    if (std::ranges::any_of(cache->heads, is_no_chunk)) return false;

    const std::size_t first = chunks.size();
    bool has_whole_list = false;
    for (std::size_t bin = 0; bin < cache->bins; bin++) {
        if (cache->heads[bin] == 0) continue;
        const std::uint64_t size = kSmallestChunk + std::min(bin, kSmallBins) * kHeader;
        const List list{cache->heads_address + bin * kWord, kHeader, size, bin < kSmallBins ? size : UINT32_MAX,
                        UINT16_MAX};
        has_whole_list |= follow(list, chunks);
    }
    if (!has_whole_list) chunks.resize(first);
    return has_whole_list;
}

}  // namespace heaptap::glibc
