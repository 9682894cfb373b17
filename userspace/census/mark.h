// Gives each block its place in the tree of holders: the shortest path from the best root, where a step between like
// blocks costs nothing. So a list or a tree goes to one holder whole, and a cursor into it takes nothing away.
#pragma once

#include "census/roots.h"
#include "census/tree.h"

namespace heaptap::census {

class Marker {
  public:
    Marker(const Pass& pass, const BlockIndex& blocks, Graph& graph, HolderTree& tree);

    void mark_held(const Roots& roots);
    [[nodiscard]] BlockId unreached() const { return blocks_.count() - reached_; }
    /// The blocks that are still unreached.
    [[nodiscard]] FlatArray<BlockId> suspects() const;
    /// Takes these suspects, and all they point to, out of suspicion.
    void mark_unsettled(std::span<const BlockId> suspects);
    [[nodiscard]] BlockId blocks_held_by_stacks() const { return held_by_stacks_; }
    [[nodiscard]] std::uint64_t unsettled_bytes() const { return unsettled_bytes_; }
    /// All that is left is lost.
    void mark_lost(const Roots& roots);

  private:
    void mark_from(const Roots& roots, std::span<const std::uint32_t> sets, bool are_weak);
    /// Returns whether the block was new.
    bool reach(NodeId from, BlockId source, BlockId target, bool is_weak);
    void meet(NodeId from, BlockId target);
    void expand(BlockId block);
    void drain();
    void follow_weak_edges();
    void spread_sharing();
    FlatArray<BlockId> heads_of_lost();
    void take_strays(const Roots& roots);
    void prefetch_ahead(const FlatArray<BlockId>& queue, std::size_t position) const;

    const Pass& pass_;
    const BlockIndex& blocks_;
    Graph& graph_;
    const FlatArray<Vertex>& vertices_;
    HolderTree& tree_;
    FlatArray<BlockId> queue_;
    FlatArray<BlockId> alike_;
    FlatArray<BlockId> with_weak_edges_;
    FlatArray<BlockId> shared_;
    std::vector<std::pair<NodeId, NodeId>> lost_into_held_;  // where lost blocks continue as like ones that are held
    bool are_all_edges_strong_ = false;
    BlockId reached_ = 0;
    BlockId held_by_stacks_ = 0;
    std::uint64_t unsettled_bytes_ = 0;
};

}  // namespace heaptap::census
