#include "heap/census/tree.h"

namespace heaptap::census {
namespace {

void add_to_node(Node& node, BlockId id, const Vertex& vertex, const BlockSize& size) {
    // Sample the first three blocks, then ever fewer, so that the samples are spread out.
    if (node.vertices < kMaxPeeks) {
        node.samples[node.vertices] = id;
    } else if ((node.vertices & (node.vertices - 1)) == 0) {
        node.samples[std::bit_width(node.vertices) % kMaxPeeks] = id;
    }
    const std::uint64_t bytes = size.amount().bytes;
    if (node.vertices++ == 0) node.group = vertex.group;
    node.has_other_groups |= vertex.group != node.group;
    node.own += size.amount();
    if (size.weight > 1) node.variance += static_cast<double>(bytes) * static_cast<double>(bytes - size.stride);
    if (vertex.is_shared) node.shared_bytes += bytes;
    // Boyer and Moore's majority vote, with no branch for mixed groups to mispredict.
    const std::uint64_t votes_for = vertex.group == node.group ? 2 : 0;
    const auto lead = static_cast<std::int64_t>(node.group_lead + votes_for * bytes - bytes);
    node.group = std::array{node.group, vertex.group}[lead < 0 ? 1 : 0];
    node.group_lead = std::abs(lead);
}

}  // namespace

void Node::note_rival(NodeId rival_top, NodeId source) {
    Rival* rival = std::ranges::find(rivals, rival_top, &Rival::top);
    if (rival == rivals.end()) {
        rival = std::ranges::find(rivals, 0, &Rival::pointers);
        if (rival == rivals.end()) {
            for (Rival& each : rivals) each.pointers--;
            return;
        }
        *rival = {rival_top, source};
    }
    rival->pointers++;
}

void HolderTree::add_up(MemoryReader& memory, const Inventory& inventory, const Graph& graph) {
    for (BlockId id = 0; id < inventory.blocks.count(); id++) {
        const Vertex vertex = graph.vertices[id];
        if (vertex.is_freed) continue;
        const BlockSize& size = inventory.blocks.size(id);
        Node& node = nodes_[vertex.node];
        add_to_node(node, id, vertex, size);
        if (inventory.heaps[size.heap].belongs_to_runtime) node.runtime_bytes += size.amount().bytes;
        if (const auto untouched = untouched_bytes(memory, {inventory.blocks.start(id), size.usable, size.stride}))
            node.untouched_bytes += size.weight * untouched;
        if (vertex.is_unread) node.has_unread_blocks = true;
    }
    const bool has_mixed_nodes = std::ranges::any_of(nodes_, &Node::has_other_groups);
    for (BlockId id = 0; has_mixed_nodes && id < inventory.blocks.count(); id++) {
        const Vertex vertex = graph.vertices[id];
        Node& node = nodes_[vertex.node];
        if (!node.has_other_groups || vertex.is_freed) continue;
        const Amount amount = inventory.blocks.size(id).amount();
        const std::uint64_t is_of_group = vertex.group == node.group ? 1 : 0;
        node.of_group += {is_of_group * amount.blocks, is_of_group * amount.bytes};
    }
    for (NodeId id = size() - 1; id >= kFirstNode; id--) {
        Node& node = nodes_[id];
        node.total += node.own;
        // In a sample, an entry stands for as many as the block that it leads to.
        if (node.own.blocks > node.vertices && node.entries > 1) {
            const double weight = static_cast<double>(node.own.blocks) / node.vertices;
            node.entries = static_cast<std::uint64_t>(static_cast<double>(node.entries) * weight);
            node.first_entries = static_cast<std::uint64_t>(static_cast<double>(node.first_entries) * weight);
            for (Rival& rival : node.rivals) rival.pointers = static_cast<std::uint32_t>(rival.pointers * weight);
        }
        nodes_[node.parent].total += node.total;
    }
}

NodeId HolderTree::find(Key key) const {
    const auto found = ids_.find(key);
    return found == ids_.end() ? kUnreached : found->second;
}

NodeId HolderTree::add(Node node) {
    const auto [entry, is_new] = ids_.try_emplace(node.key, size());
    if (node.parent == kUnreached) node.top = entry->second;
    if (is_new) nodes_.push_back(node);
    return entry->second;
}

NodeId HolderTree::add_root(Key key, std::uint32_t set) { return add({.key = key, .root = set}); }

NodeId HolderTree::add_lost(GroupId group) {
    return add({.key = key_of(groups_[group].key, "lost"), .step = groups_[group].path_key, .is_lost = true});
}

// Folds repeats: a path that would end in A A or A B A B goes back to the end of the first repetition.
std::optional<NodeId> HolderTree::repeated(NodeId from, Key step) const {
    constexpr std::size_t kMaxPeriod = 4;
    std::array<NodeId, 2 * kMaxPeriod> back{};  // back[n] is n steps before the new one
    for (std::size_t count = 1; count < back.size(); count++, from = nodes_[from].parent) back[count] = from;
    for (std::size_t period = 1; period <= kMaxPeriod; period++) {
        bool repeats = back[2 * period - 1] != kUnreached && nodes_[back[period]].step == step;
        for (std::size_t count = 1; count < period; count++) {
            repeats = repeats && nodes_[back[count]].step == nodes_[back[count + period]].step;
        }
        if (repeats) return back[period];
    }
    return std::nullopt;
}

[[gnu::noinline]] NodeId HolderTree::find_step(NodeId from, GroupId group, bool is_weak) {
    const Key step = groups_[group].path_key;
    if (const auto earlier = repeated(from, step)) return *earlier;
    const auto key_below = [&](NodeId parent) { return key_of(nodes_[parent].key, raw(step) + (is_weak ? 1 : 0)); };
    if (nodes_[from].depth + 1U >= kMaxPathSteps) from = nodes_[from].parent;
    if (size() >= kMaxNodes && !ids_.contains(key_below(from))) from = nodes_[from].top;
    if (size() >= 2 * kMaxNodes && !ids_.contains(key_below(from))) return from;
    const Node& parent = nodes_[from];
    return add({.key = key_below(from),
                .step = step,
                .parent = from,
                .top = parent.top,
                .depth = static_cast<std::uint8_t>(parent.depth + 1),
                .is_weak = is_weak,
                .is_lost = parent.is_lost});
}

}  // namespace heaptap::census
