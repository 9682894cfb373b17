// A changed block may have been freed and reallocated after a pointer to it was read. A table of short-lived blocks
// would then seem to hold whatever reused their addresses. So such a pointer is read once more, and counts only if it
// is unchanged, or if its word heads a chain that leads to the block.
#pragma once

#include "heap/census/graph.h"

namespace heaptap::census {

class RecyclingCheck {
  public:
    RecyclingCheck(MemoryReader& memory, const BlockIndex& blocks, const Graph& graph)
        : memory_(memory), blocks_(blocks), vertices_(graph.vertices) {}

    /// Whether a pointer to this block needs a check. Always false after kMaxReads reads.
    [[nodiscard]] bool is_in_doubt(BlockId block) const {
        const Vertex& vertex = vertices_[block];
        return vertex.is_changed && !vertex.is_freed && vertex.edges != 0 && reads_ < kMaxReads;
    }
    /// Whether the word at `address` leads to `block` now.
    bool still_leads(std::uint64_t address, BlockId block);
    /// Checks the edges between changed blocks of different groups.
    void drop_stale_edges(const Pass& pass, const Graph& graph);

  private:
    // After this many reads, pointers are trusted without a check.
    static constexpr std::uint64_t kMaxReads = 1 << 16;

    std::uint64_t word_at(std::uint64_t address);
    [[nodiscard]] bool is_in(BlockId block, std::uint64_t word) const;
    bool leads_now(std::uint64_t address, BlockId block);
    bool follows_links_to(std::uint64_t word, std::uint64_t link_offset, BlockId block);

    MemoryReader& memory_;
    const BlockIndex& blocks_;
    const FlatArray<Vertex>& vertices_;
    std::uint64_t reads_ = 0;
};

}  // namespace heaptap::census
