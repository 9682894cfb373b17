// The tree of holders: a node for each path of groups from a root, with repeats folded.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "heap/census/roots.h"

namespace heaptap::census {

using NodeId = std::uint32_t;
constexpr NodeId kUnreached = 0;
constexpr NodeId kUnsettled = 1;
constexpr NodeId kFirstNode = 2;

/// Another root whose pointers lead into a node.
struct Rival {
    NodeId top = kUnreached;
    NodeId source = kUnreached;  // of the first such pointer
    std::uint32_t pointers = 0;
};

struct Node {
    /// Keeps the most frequent rivals, using the Misra-Gries algorithm.
    void note_rival(NodeId rival_top, NodeId source);

    Key key{};
    Key step{};                  // distinguishes the node from its siblings
    NodeId parent = kUnreached;  // always an earlier one
    NodeId top = kUnreached;     // the topmost ancestor: a root's node, or a node of lost blocks
    std::uint8_t depth = 0;
    Rank rank{};           // of the path to its first block
    bool is_weak = false;  // reached through a weak edge
    bool is_lost = false;
    std::optional<std::uint32_t> root;  // in a top node and its children: the index of the root set

    std::uint32_t word_index = 0;  // right below a root: the first word that points here
    BlockId first_block = kNoBlock;
    BlockId first_source = kNoBlock;  // the block that points at `first_block`
    std::uint64_t entries = 0;        // pointers from roots and from other nodes
    std::uint64_t first_entries = 0;  // those entries that were the first to reach their block
    std::array<Rival, kMaxOtherRoots> rivals{};
    std::uint64_t doubtful_blocks = 0;  // lost blocks below one whose address was recently on a stack

    // Filled in once all blocks have their node.
    std::uint32_t vertices = 0;
    double variance = 0;  // of `own.bytes`, in a sample
    Amount own;
    Amount total;
    std::uint64_t shared_bytes = 0;
    std::uint64_t runtime_bytes = 0;
    std::uint64_t untouched_bytes = 0;
    bool has_unread_blocks = false;

    GroupId group{};  // the group with most of the node's own bytes
    std::uint64_t group_lead = 0;
    bool has_other_groups = false;
    Amount of_group;  // the amount in `group`, if there are other groups
    std::array<BlockId, kMaxPeeks> samples{};
};

class HolderTree {
  public:
    static constexpr std::size_t kMaxNodes = 1 << 16;  // beyond this, paths are cut to one step

    explicit HolderTree(const GroupTable& groups) : groups_(groups), nodes_(kFirstNode) {}

    NodeId add_root(Key key, std::uint32_t set);
    NodeId add_lost(GroupId group);
    /// The node for a block of `group` that is first reached from a block of `from`.
    NodeId step(NodeId from, GroupId group, bool is_weak) {
        const std::uint64_t way = std::uint64_t{from} << 17U | std::uint64_t{raw(group)} << 1U | (is_weak ? 1 : 0);
        auto& recent = recent_[way * 0x9e3779b97f4a7c15 >> (64 - kRecentBits)];
        if (recent.first != way) recent = {way, find_step(from, group, is_weak)};
        return recent.second;
    }

    /// Notes that a block of another node, or a root, was the first to reach `block`.
    void enter(NodeId id, BlockId source, BlockId block) {
        Node& node = nodes_[id];
        node.entries++;
        if (node.first_entries++ != 0) return;
        node.first_block = block;
        node.first_source = source;
        node.rank = rank;
    }
    /// Fills in the amounts, groups and samples of the nodes.
    void add_up(MemoryReader& memory, const Inventory& inventory, const Graph& graph);
    /// kUnreached if there is none.
    [[nodiscard]] NodeId find(Key key) const;

    [[nodiscard]] NodeId size() const { return nodes_.size(); }
    Node& operator[](NodeId id) { return nodes_[id]; }
    const Node& operator[](NodeId id) const { return nodes_[id]; }

    Rank rank{};  // of the paths that are being marked

  private:
    static constexpr unsigned kRecentBits = 17;

    NodeId add(Node node);
    NodeId find_step(NodeId from, GroupId group, bool is_weak);
    [[nodiscard]] std::optional<NodeId> repeated(NodeId from, Key step) const;

    const GroupTable& groups_;
    std::vector<Node> nodes_;
    std::unordered_map<Key, NodeId> ids_;
    std::vector<std::pair<std::uint64_t, NodeId>> recent_ =
        std::vector<std::pair<std::uint64_t, NodeId>>(1 << kRecentBits);
};

}  // namespace heaptap::census
