// Gives each block its place in the tree of holders: the strongest path from a root. Paths are compared by the rank of
// their root, then by their weakest pointer, then by their length, where a step between like blocks costs nothing. So
// a list or a tree goes to one holder whole.
#pragma once

#include "heap/census/roots.h"
#include "heap/census/tree.h"

namespace heaptap::census {

/// Sorted: the keys of the nodes of a look, each with the number of its blocks.
using Paths = std::vector<std::pair<Key, std::uint32_t>>;

std::uint32_t blocks_on(const Paths& paths, Key node);

class Marker {
  public:
    /// Forgets any earlier marking of `graph`.
    Marker(const Pass& pass, const BlockIndex& blocks, Graph& graph, const Roots& roots, HolderTree& tree);

    /// The paths of `kept` go first, so that their blocks stay even if a stronger path leads to them now.
    void mark_held(const Paths& kept);
    /// What hangs from an unreached block that has changed may be held by a pointer that moved past the scan.
    /// Returns how many of those bytes have not changed themselves.
    std::uint64_t mark_unsettled();
    /// All that is left has no pointer to it.
    void mark_lost();

  private:
    void keep(const Paths& kept);
    bool take_room(NodeId id);
    void mark_by_rank();
    void mark_from(std::span<const std::uint32_t> sets, Strength strength);
    void mark_garbage();
    /// Takes the unreached blocks that are in doubt, and all that hangs from them.
    void unsettle(bool (*is_in_doubt)(const Vertex&));
    void follow(FlatArray<BlockId>& waiting);
    void start_from(std::uint32_t set);
    /// Returns whether the block was new.
    bool reach(NodeId from, BlockId source, Edge edge);
    void meet(NodeId from, BlockId target);
    void expand(BlockId block);
    void drain(std::uint8_t depth = UINT8_MAX);
    void spread_sharing();
    FlatArray<BlockId> heads_of_lost();
    void take_strays();
    void prefetch_ahead(const FlatArray<BlockId>& queue, std::size_t position) const;

    const Pass& pass_;
    const BlockIndex& blocks_;
    Graph& graph_;
    const FlatArray<Vertex>& vertices_;
    const Roots& roots_;
    HolderTree& tree_;
    std::vector<std::uint32_t> sets_;  // in the order in which they are followed
    const Paths* only_paths_ = nullptr;
    std::vector<std::uint32_t> room_;     // by node: how many more blocks it may keep
    Strength weakest_ = Strength::Start;  // of the edges that are followed for now
    FlatArray<BlockId> queue_;
    std::size_t position_ = 0;
    FlatArray<BlockId> alike_;
    // Reached blocks with edges that are too weak for now.
    FlatArray<BlockId> with_interior_edges_;
    FlatArray<BlockId> with_weak_edges_;
    FlatArray<BlockId> shared_;
    std::vector<std::pair<NodeId, NodeId>> lost_into_held_;  // where lost blocks continue as like ones that are held
    BlockId reached_ = 0;
    std::uint64_t cut_off_bytes_ = 0;
};

}  // namespace heaptap::census
