#include "census/tree.h"

namespace heaptap::census {

NodeId HolderTree::add(Node node) {
    const auto [entry, is_new] = ids_.try_emplace(node.key, size());
    if (node.parent == kUnreached) node.top = entry->second;
    if (is_new) nodes_.push_back(node);
    return entry->second;
}

NodeId HolderTree::add_root(Key key, std::uint32_t set, std::uint8_t rank) {
    return add({.key = key, .rank = rank, .root = set});
}

NodeId HolderTree::add_lost(GroupId group) {
    return add({.key = key_of(groups_[group].key, "lost"), .step = groups_[group].path_key, .is_lost = true});
}

// A path that would end in the same steps twice, as in A A or A B A B, goes back to the end of the first time.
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
                .rank = parent.rank,
                .is_weak = is_weak,
                .is_lost = parent.is_lost});
}

}  // namespace heaptap::census
