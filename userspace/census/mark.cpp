#include "census/mark.h"

#include <numeric>

namespace heaptap::census {
namespace {

constexpr BlockId kBlocksPerReport = 1 << 17;
constexpr std::uint8_t kRanks = 4;

/// Variables last and have names, while a stack mostly borrows. So each rank gets only what those before leave.
std::uint8_t rank_of(Root::Place place) {
    if (place == Root::Place::Global) return 0;
    if (place == Root::Place::Stack) return 2;
    return place == Root::Place::Kernel ? 3 : 1;
}

}  // namespace

Marker::Marker(const Pass& pass, const BlockIndex& blocks, Graph& graph, HolderTree& tree)
    : pass_(pass),
      blocks_(blocks),
      graph_(graph),
      vertices_(graph.vertices),
      tree_(tree),
      queue_(pass.budget),
      alike_(pass.budget),
      with_weak_edges_(pass.budget),
      shared_(pass.budget) {}

void Marker::meet(NodeId from, BlockId target) {
    constexpr std::size_t kMaxMeetings = 1024;
    Vertex& vertex = vertices_[target];
    if (vertex.node == kUnsettled) return;
    const Node& source = tree_[from];
    Node& node = tree_[vertex.node];
    if (source.is_lost) {
        const bool is_new = lost_into_held_.empty() || lost_into_held_.back() != std::pair(from, vertex.node);
        if (!node.is_lost && source.step == node.step && is_new && lost_into_held_.size() < kMaxMeetings) {
            lost_into_held_.emplace_back(from, vertex.node);
        }
        return;
    }
    node.entries++;
    if (source.top != node.top && source.rank == node.rank && !vertex.is_shared) {
        vertex.is_shared = 1;
        shared_.push_back(target);
    }
}

inline bool Marker::reach(NodeId from, BlockId source, BlockId target, bool is_weak) {
    Vertex& vertex = vertices_[target];
    if (vertex.node != kUnreached) {
        if (vertex.node != from && !is_weak) meet(from, target);
        return false;
    }
    vertex.node = tree_.step(from, vertex.group, is_weak);
    if (++reached_ % kBlocksPerReport == 0) pass_.report("following pointers", reached_, blocks_.count());
    if (vertex.node == from) return true;
    if (Node& node = tree_[vertex.node]; node.entries++ == 0) {
        node.first_block = target;
        node.first_source = source;
    }
    return true;
}

inline void Marker::expand(BlockId block) {
    const Vertex vertex = vertices_[block];
    bool has_weak_edge = false;
    graph_.for_each_edge(vertex, [&](Edge edge) {
        const Vertex& target = vertices_[edge.target()];
        if (edge.is_weak() && !are_all_edges_strong_) {
            has_weak_edge |= target.node == kUnreached;
        } else if (reach(vertex.node, block, edge.target(), false) && target.edges != 0) {
            (target.group == vertex.group ? alike_ : queue_).push_back(edge.target());
        }
    });
    if (has_weak_edge) with_weak_edges_.push_back(block);
}

// In three stages, each of which needs what the one before has fetched. GCC takes a function that only prefetches
// for one without effect, and drops the calls that it has not inlined.
[[gnu::always_inline]] inline void Marker::prefetch_ahead(const FlatArray<BlockId>& queue, std::size_t position) const {
    constexpr std::size_t kStage = 8;
    constexpr std::size_t kMaxEdges = 4;
    if (position + 3 * kStage >= queue.size()) return;
    __builtin_prefetch(&vertices_[queue[position + 3 * kStage]]);
    if (const Vertex& vertex = vertices_[queue[position + 2 * kStage]]; (vertex.edges & Vertex::kInList) != 0) {
        __builtin_prefetch(graph_.list_of(vertex));
    }
    const Vertex& vertex = vertices_[queue[position + kStage]];
    if ((vertex.edges & Vertex::kInList) == 0) return __builtin_prefetch(&vertices_[Edge{vertex.edges}.target()]);
    const Edge* edges = graph_.list_of(vertex);
    for (std::size_t each = 0; each < kMaxEdges; each++) {
        __builtin_prefetch(&vertices_[edges[each].target()]);
        if ((edges[each].bits & Edge::kLast) != 0) break;
    }
}

// Blocks that hang from one node are taken together, so that the cache misses of their chains overlap.
[[gnu::flatten]] void Marker::drain() {
    constexpr std::size_t kMaxTogether = 1 << 12;
    for (std::size_t position = 0; position < queue_.size();) {
        const NodeId parent = tree_[vertices_[queue_[position]].node].parent;
        do {
            prefetch_ahead(queue_, position);
            expand(queue_[position++]);
        } while (position < queue_.size() && alike_.size() < kMaxTogether &&
                 tree_[vertices_[queue_[position]].node].parent == parent);
        for (std::size_t next = 0; next < alike_.size();) {
            prefetch_ahead(alike_, next);
            const BlockId block = alike_[next++];
            if (next == alike_.size()) alike_.truncate(next = 0);
            expand(block);
        }
    }
    queue_.truncate(0);
}

void Marker::mark_from(const Roots& roots, std::span<const std::uint32_t> sets, bool are_weak) {
    for (const std::uint32_t index : sets) {
        const RootSet& set = roots.sets[index];
        if (set.first_word == set.end_word) continue;
        const NodeId top = tree_.add_root(set.key, index, rank_of(set.root.place));
        for (const RootWord word : std::span(&roots.words[set.first_word], set.end_word - set.first_word)) {
            if (word.edge.is_weak() != are_weak || !reach(top, kNoBlock, word.edge.target(), are_weak)) continue;
            queue_.push_back(word.edge.target());
            if (Node& node = tree_[vertices_[word.edge.target()].node]; !node.root) {
                node.root = index;
                node.word_index = word.index;
            }
        }
    }
    drain();
}

void Marker::follow_weak_edges() {
    while (!with_weak_edges_.empty()) {
        const BlockId block = with_weak_edges_.pop_back();
        graph_.for_each_edge(vertices_[block], [&](Edge edge) {
            if (edge.is_weak() && reach(vertices_[block].node, block, edge.target(), true))
                queue_.push_back(edge.target());
        });
        drain();
    }
}

// A root dominates, and so retains, just those of its blocks that no pointer from another root's blocks leads to.
void Marker::spread_sharing() {
    for (std::size_t position = 0; position < shared_.size(); position++) {
        if (position % kBlocksPerReport == 0) pass_.report("finding what is shared", position, reached_);
        const Vertex& vertex = vertices_[shared_[position]];
        graph_.for_each_edge(vertex, [&](Edge edge) {
            Vertex& target = vertices_[edge.target()];
            if (edge.is_weak() || target.is_shared || tree_[target.node].top != tree_[vertex.node].top) return;
            target.is_shared = 1;
            if (target.edges != 0) shared_.push_back(edge.target());
        });
    }
    shared_.release();
}

void Marker::mark_held(const Roots& roots) {
    // Of two roots that are equally near, a container has more pointers than a cursor does.
    std::vector<std::uint32_t> sets(roots.sets.size());
    std::iota(sets.begin(), sets.end(), 0);
    std::ranges::stable_sort(sets, std::greater(), [&](std::uint32_t index) {
        constexpr std::size_t kManyWords = 4;  // counting on would let keys change with the contents
        return std::min(kManyWords, roots.sets[index].end_word - roots.sets[index].first_word);
    });
    for (std::uint8_t rank = 0; rank < kRanks; rank++) {
        std::vector<std::uint32_t> of_rank = sets;
        std::erase_if(of_rank, [&](std::uint32_t index) { return rank_of(roots.sets[index].root.place) != rank; });
        const BlockId before = reached_;
        mark_from(roots, of_rank, false);
        if (rank == rank_of(Root::Place::Stack)) held_by_stacks_ = reached_ - before;
    }
    follow_weak_edges();
    mark_from(roots, sets, true);
    follow_weak_edges();
    with_weak_edges_.release();
    queue_.release();
    are_all_edges_strong_ = true;
}

FlatArray<BlockId> Marker::suspects() const {
    FlatArray<BlockId> suspects(pass_.budget);
    suspects.reserve(unreached());
    for (BlockId id = 0; suspects.size() < unreached(); id++) {
        if (vertices_[id].node == kUnreached) suspects.push_back(id);
    }
    return suspects;
}

void Marker::mark_unsettled(std::span<const BlockId> suspects) {
    const auto take = [&](BlockId id) {
        if (vertices_[id].node != kUnreached) return;
        vertices_[id].node = kUnsettled;
        reached_++;
        unsettled_bytes_ += blocks_.size(id).stride;
        queue_.push_back(id);
    };
    std::ranges::for_each(suspects, take);
    for (std::size_t position = 0; position < queue_.size(); position++) {
        if (position % kBlocksPerReport == 0) pass_.report("following pointers", reached_, blocks_.count());
        graph_.for_each_edge(vertices_[queue_[position]], [&](Edge edge) { take(edge.target()); });
    }
    queue_.release();
}

// Each search starts where no earlier one came. So, taken from the last to the first, a start that is still unreached
// has no pointer to it but from its own cycle.
FlatArray<BlockId> Marker::heads_of_lost() {
    FlatArray<BlockId> heads(pass_.budget);
    for (BlockId id = 0; id < blocks_.count(); id++) {
        if (id % kBlocksPerReport == 0) pass_.report("sorting lost blocks", id, blocks_.count());
        if (vertices_[id].node != kUnreached || vertices_[id].is_seen) continue;
        heads.push_back(id);
        vertices_[id].is_seen = 1;
        for (alike_.push_back(id); !alike_.empty();) {
            graph_.for_each_edge(vertices_[alike_.pop_back()], [&](Edge edge) {
                Vertex& target = vertices_[edge.target()];
                if (target.node != kUnreached || target.is_seen) return;
                target.is_seen = 1;
                alike_.push_back(edge.target());
            });
        }
    }
    return heads;
}

// A stale word that points into the middle of a lost list would hold all the rest of it. What gives it away is that
// the list's first part is lost, and that the rest has no other pointer to it.
void Marker::take_strays(const Roots& roots) {
    std::vector<NodeId> moved_to(tree_.size(), kUnreached);
    for (const auto& [lost, held] : lost_into_held_) {
        const Node& node = tree_[held];
        const bool is_on_stack = node.depth == 1 && roots.sets[*tree_[node.top].root].root.place == Root::Place::Stack;
        if (node.entries == 1 && (node.is_weak || is_on_stack)) moved_to[held] = lost;
    }
    if (std::ranges::count(moved_to, kUnreached) == std::ssize(moved_to)) return;
    for (NodeId id = kFirstNode; id < moved_to.size(); id++) {
        const NodeId parent = moved_to[tree_[id].parent];
        const BlockId first = tree_[id].first_block;
        if (parent != kUnreached && first != kNoBlock) moved_to[id] = tree_.step(parent, vertices_[first].group, false);
    }
    for (Vertex& vertex : vertices_) {
        if (moved_to[vertex.node] != kUnreached && !vertex.is_shared) vertex.node = moved_to[vertex.node];
    }
}

void Marker::mark_lost(const Roots& roots) {
    spread_sharing();
    if (unreached() == 0) return;
    std::vector<NodeId> tops(UINT16_MAX + 1, kUnreached);
    for (FlatArray<BlockId> heads = heads_of_lost(); !heads.empty();) {
        const BlockId head = heads.pop_back();
        Vertex& vertex = vertices_[head];
        if (vertex.node != kUnreached) continue;
        NodeId& top = tops[raw(vertex.group)];
        if (top == kUnreached) top = tree_.add_lost(vertex.group);
        vertex.node = top;
        const BlockId before = reached_++;
        queue_.push_back(head);
        drain();
        if (std::ranges::binary_search(roots.once_on_stack, head)) tree_[top].doubtful_blocks += reached_ - before;
    }
    take_strays(roots);
}

}  // namespace heaptap::census
