// The blocks' types, and the pointers between them.
#pragma once

#include <array>
#include <cstdint>

#include "census/inventory.h"

namespace heaptap::census {

/// A pointer to a block. A weak one is the kind that is often stale or says nothing of ownership, so it counts only
/// where no other path leads: it has tag bits, or points at the next chunk's header, or is a link of Python's
/// collector.
struct Edge {
    static constexpr std::uint32_t kWeak = 1U << 29U;
    static constexpr std::uint32_t kLast = 1U << 30U;  // of its block's

    std::uint32_t bits = 0;

    [[nodiscard]] BlockId target() const { return bits & (kWeak - 1); }
    [[nodiscard]] bool is_weak() const { return (bits & kWeak) != 0; }
};

/// `word` must point into `target` once its tag is off.
inline Edge edge_to(const BlockIndex& blocks, BlockId target, std::uint64_t word) {
    const std::uint64_t address = blocks.without_tag(word);
    const BlockSize& size = blocks.size(target);
    // glibc's links point at a chunk's header, whose first word is the last of the block before. They stay behind in
    // blocks that are handed out again.
    const bool is_at_header = size.stride == size.usable + 8 && address + 8 == blocks.start(target) + size.usable;
    return {target | (address != word || is_at_header ? Edge::kWeak : 0)};
}

/// All that marking needs of a block, together for the cache's sake.
struct Vertex {
    static constexpr std::uint32_t kInList = 1U << 31U;
    static constexpr std::uint32_t kSecondList = 1U << 30U;

    static std::uint16_t checksum_of(std::uint64_t sum_of_words) { return sum_of_words * 0x9e3779b97f4a7c15 >> 50U; }

    /// 0 for none; the only edge, with Edge::kLast; or kInList and where its edges begin in one of the lists.
    std::uint32_t edges;
    std::uint32_t node;  // in the tree of holders; 0 until it is reached
    GroupId group;
    std::uint16_t checksum : 14;  // of its contents
    std::uint16_t is_shared : 1;  // another root reaches it too
    std::uint16_t is_seen : 1;    // by the search for the heads of lost structures
};

/// Two threads append to these at once, so each has a cache line of its own.
struct alignas(128) EdgeList : FlatArray<Edge> {
    using FlatArray::FlatArray;
};

struct Graph {
    static constexpr std::size_t kThreads = 2;

    explicit Graph(MemoryBudget& budget) : vertices(budget), lists{EdgeList(budget), EdgeList(budget)} {}

    [[nodiscard]] const Edge* list_of(const Vertex& vertex) const {
        return &lists[(vertex.edges & Vertex::kSecondList) != 0 ? 1 : 0][vertex.edges & (Vertex::kSecondList - 1)];
    }

    template <typename Visit>
    void for_each_edge(const Vertex& vertex, const Visit& visit) const {
        if (vertex.edges == 0) return;
        if ((vertex.edges & Vertex::kInList) == 0) return visit(Edge{vertex.edges});
        constexpr std::ptrdiff_t kAhead = 24;  // in a table, whose blocks lie anywhere
        const Edge* first = list_of(vertex);
        const Edge* end = lists[(vertex.edges & Vertex::kSecondList) != 0 ? 1 : 0].end();
        for (const Edge* edge = first;; edge++) {
            if (edge - first > 4 && end - edge > kAhead) __builtin_prefetch(&vertices[edge[kAhead].target()]);
            visit(*edge);
            if ((edge->bits & Edge::kLast) != 0) return;
        }
    }

    FlatArray<Vertex> vertices;            // one for each block
    std::array<EdgeList, kThreads> lists;  // one for each thread that scanned
    bool has_edges = false;
    std::uint64_t unread_bytes = 0;  // of blocks that are partly swapped out, or missing from a core
};

/// Reads every block. Throws OverLimit if not even the vertices fit; if the edges do not, it leaves them out.
void scan_blocks(const Pass& pass, Inventory& inventory, Graph& graph);

}  // namespace heaptap::census
