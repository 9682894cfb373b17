#include "heap/census/recycling.h"

#include "heap/census/pointers.h"

namespace heaptap::census {

std::uint64_t RecyclingCheck::word_at(std::uint64_t address) {
    reads_++;
    return memory_.value_at<std::uint64_t>(address).value_or(0);
}

bool RecyclingCheck::is_in(BlockId block, std::uint64_t word) const {
    return blocks_.without_tag(word) - blocks_.start(block) < blocks_.size(block).usable;
}

// A long chain is assumed to lead to the block. A short ring is detected when it returns to its start.
bool RecyclingCheck::follows_links_to(std::uint64_t word, std::uint64_t link_offset, BlockId block) {
    constexpr int kLongChain = 256;
    std::set<std::uint64_t> passed;
    while (passed.size() < kLongChain && !is_in(block, word)) {
        if (word == 0 || !blocks_.may_point_in(word) || !passed.insert(word).second) return false;
        word = word_at(blocks_.without_tag(word) + link_offset);
    }
    return true;
}

// Checks several times, since the word's target may be recycled during a check too, but hardly during all.
bool RecyclingCheck::still_leads(std::uint64_t address, BlockId block) {
    constexpr int kTimes = 4;
    for (int times = 0; times < kTimes; times++) {
        if (!leads_now(address, block)) return false;
    }
    return true;
}

bool RecyclingCheck::leads_now(std::uint64_t address, BlockId block) {
    const std::uint64_t head = word_at(address);
    if (is_in(block, head)) return true;
    if (head == 0 || !blocks_.may_point_in(head)) return false;
    constexpr std::uint64_t kMaxLinkOffset = 4096;
    std::vector<std::uint64_t> fields(std::min(kMaxLinkOffset, blocks_.size(block).usable) / 8);
    memory_.read_resident(blocks_.without_tag(head), std::as_writable_bytes(std::span(fields)));
    for (std::size_t at = 0; at < fields.size() && reads_ < 2 * kMaxReads; at++) {
        if (follows_links_to(fields[at], 8 * at, block)) return true;
    }
    return false;
}

void RecyclingCheck::drop_stale_edges(const Pass& pass, const Graph& graph) {
    constexpr std::size_t kMaxHeads = 16;
    WordReader reader(memory_);
    PointerFinder finder(blocks_);
    std::vector<BlockId> present;
    std::vector<std::uint64_t> heads;  // the addresses of the words that point at changed or unknown blocks
    for (BlockId id = 0; id < blocks_.count() && reads_ < kMaxReads; id++) {
        Vertex& vertex = vertices_[id];
        if (!vertex.is_changed || vertex.is_freed) continue;
        const auto needs_check = [&](Edge edge) {
            return is_in_doubt(edge.target()) && vertices_[edge.target()].group != vertex.group;
        };
        bool has_any = false;
        graph.for_each_edge(vertex, [&](Edge edge) { has_any |= needs_check(edge); });
        if (!has_any) continue;
        pass.report("reading what has changed", id, blocks_.count());
        present.clear();
        heads.clear();
        const auto note = [&](Pointer pointer, std::uint64_t address) {
            const BlockId target = blocks_.find(blocks_.without_tag(pointer.value));
            if (target != kNoBlock && !vertices_[target].is_changed) return;
            if (target != kNoBlock) present.push_back(target);
            if (heads.size() <= kMaxHeads) heads.push_back(address);
        };
        reads_++;
        reader.for_each_window({blocks_.start(id), blocks_.end(id)}, [&](std::uint64_t start, Words words) {
            for (const Pointer pointer : finder.find(words)) note(pointer, start + 8ULL * pointer.word);
        });
        std::ranges::sort(present);
        if (heads.size() > kMaxHeads) heads.clear();  // the block is a table, not the head of a list
        graph.change_edges(vertex, [&](Edge edge) {
            const auto leads = [&](std::uint64_t address) { return still_leads(address, edge.target()); };
            const bool counts = !needs_check(edge) || std::ranges::binary_search(present, edge.target()) ||
                                std::ranges::any_of(heads, leads);
            return counts ? edge : Edge::to(id, Strength::Weak);  // a self-edge holds nothing
        });
    }
}

}  // namespace heaptap::census
