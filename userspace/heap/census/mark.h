// Assigns each block to a node in the tree of holders, by its strongest path from a root. Paths are compared by the
// rank of their root, then by their weakest pointer, then by their length. A step between blocks of one group adds no
// length, so a whole list or tree goes to one holder.
#pragma once

#include "heap/census/roots.h"
#include "heap/census/tree.h"

namespace heaptap::census {

/// The key and the number of vertices of each node of a look, sorted by key.
using Paths = std::vector<std::pair<Key, std::uint32_t>>;

std::uint32_t blocks_on(const Paths& paths, Key node);

class Marker {
  public:
    /// Forgets any earlier marking of `graph`.
    Marker(const Pass& pass, const BlockIndex& blocks, Graph& graph, const Roots& roots, HolderTree& tree);

    /// Follows the paths in `kept` first, so that their blocks stay on them even if a stronger path has appeared.
    void mark_held(const Paths& kept);
    /// Marks unreached blocks that have changed, and all that they reach, as unsettled: the scan may have missed a
    /// moving pointer to them. Returns the bytes of the unsettled blocks that have not changed themselves.
    std::uint64_t mark_unsettled();
    /// Marks all remaining blocks as lost.
    void mark_lost();

  private:
    void keep(const Paths& kept);
    bool take_room(NodeId id);
    void mark_by_rank();
    void mark_from(std::span<const std::uint32_t> sets, Strength strength);
    void mark_garbage();
    void mark_held_by_unsampled();
    /// Marks the unreached blocks that are in doubt, and all that they reach, as unsettled.
    void unsettle(bool (*is_in_doubt)(const Vertex&));
    void follow(FlatArray<BlockId>& waiting);
    void start_from(std::uint32_t set);
    /// Returns whether the block was reached for the first time.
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
    Strength weakest_ = Strength::Start;  // the weakest edges that the current phase follows
    FlatArray<BlockId> queue_;
    std::size_t position_ = 0;
    FlatArray<BlockId> alike_;
    // Reached blocks with edges that are too weak for the current phase.
    FlatArray<BlockId> with_interior_edges_;
    FlatArray<BlockId> with_weak_edges_;
    FlatArray<BlockId> shared_;
    std::vector<std::pair<NodeId, NodeId>> lost_into_held_;  // (lost, held) nodes of one group, with an edge between
    BlockId reached_ = 0;
    std::uint64_t cut_off_bytes_ = 0;
};

}  // namespace heaptap::census
