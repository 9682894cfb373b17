#include "heap/census/mark.h"

#include <numeric>

namespace heaptap::census {
namespace {

constexpr BlockId kBlocksPerReport = 1 << 17;

bool is_open(const Vertex& vertex) { return vertex.node == kUnreached || vertex.is_kept; }

}  // namespace

std::uint32_t blocks_on(const Paths& paths, Key node) {
    const auto found = std::ranges::lower_bound(paths, node, {}, &Paths::value_type::first);
    return found != paths.end() && found->first == node ? found->second : 0;
}

Marker::Marker(const Pass& pass, const BlockIndex& blocks, Graph& graph, const Roots& roots, HolderTree& tree)
    : pass_(pass),
      blocks_(blocks),
      graph_(graph),
      vertices_(graph.vertices),
      roots_(roots),
      tree_(tree),
      sets_(roots.sets.size()),
      queue_(pass.budget),
      alike_(pass.budget),
      with_interior_edges_(pass.budget),
      with_weak_edges_(pass.budget),
      shared_(pass.budget) {
    for (Vertex& vertex : vertices_) {
        vertex.node = kUnreached;
        vertex.is_shared = vertex.is_seen = false;
    }
    // Ties go to the root with more pointers, since a container has more than a cursor.
    std::iota(sets_.begin(), sets_.end(), 0);
    std::ranges::stable_sort(sets_, {}, [&](std::uint32_t index) {
        constexpr std::size_t kManyWords = 4;  // capped, or keys would change with the contents
        const RootSet& set = roots.sets[index];
        return std::pair(set.rank, kManyWords - std::min(kManyWords, set.end_word - set.first_word));
    });
}

void Marker::meet(NodeId from, BlockId target) {
    constexpr std::size_t kMaxMeetings = 1024;
    Vertex& vertex = vertices_[target];
    if (vertex.node == kUnsettled || only_paths_ != nullptr) return;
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
    if (source.top == node.top || tree_.rank > Rank::Library) return;
    node.note_rival(source.top, from);
    if (tree_.rank <= node.rank && !vertex.is_shared) {
        vertex.is_shared = true;
        shared_.push_back(target);
    }
}

// A kept path may grow by a quarter, as a list does. More would let a cursor's path take a whole container.
bool Marker::take_room(NodeId id) {
    while (room_.size() <= id) {
        const std::uint32_t before = blocks_on(*only_paths_, tree_[room_.size()].key);
        room_.push_back(before + before / 4);
    }
    if (room_[id] == 0) return false;
    room_[id]--;
    return true;
}

inline bool Marker::reach(NodeId from, BlockId source, Edge edge) {
    const BlockId target = edge.target();
    const bool is_weak = edge.strength() == Strength::Weak && !tree_[from].is_lost;
    Vertex& vertex = vertices_[target];
    if (vertex.is_freed) return false;
    if (!is_open(vertex)) {
        if (vertex.node != from && !is_weak) meet(from, target);
        return false;
    }
    if (vertex.is_kept) {
        if (tree_[vertex.node].top != tree_[from].top) meet(from, target);
        vertex.is_kept = false;
    } else {
        const NodeId id = tree_.step(from, vertex.group, is_weak);
        if (only_paths_ != nullptr && !take_room(id)) return false;
        vertex.node = id;
        if (id != from) tree_.enter(id, source, target);
    }
    if (++reached_ % kBlocksPerReport == 0) pass_.report("following pointers", reached_, blocks_.count());
    return true;
}

inline void Marker::expand(BlockId block) {
    const Vertex vertex = vertices_[block];
    bool has_interior_edge = false;
    bool has_weak_edge = false;
    graph_.for_each_edge(vertex, [&](Edge edge) {
        const Vertex& target = vertices_[edge.target()];
        if (edge.strength() <= weakest_) {
            if (!reach(vertex.node, block, edge) || target.edges == 0) return;
            (target.group == vertex.group ? alike_ : queue_).push_back(edge.target());
        } else if (is_open(target)) {
            (edge.strength() > Strength::Interior ? has_weak_edge : has_interior_edge) = true;
        } else if (edge.strength() != Strength::Weak && target.node != vertex.node) {
            meet(vertex.node, edge.target());
        }
    });
    if (has_interior_edge) with_interior_edges_.push_back(block);
    if (has_weak_edge) with_weak_edges_.push_back(block);
}

// A pipeline of three stages, each of which reads what the previous one prefetched. Must be inlined: GCC treats a
// function that only prefetches as having no effect, and drops calls to it.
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

// Expands blocks with the same parent node together, so that the cache misses of their chains overlap.
[[gnu::flatten]] void Marker::drain(std::uint8_t depth) {
    constexpr std::size_t kMaxTogether = 1 << 12;
    const auto next_node = [&]() -> const Node& { return tree_[vertices_[queue_[position_]].node]; };
    while (true) {
        for (std::size_t next = 0; next < alike_.size();) {
            prefetch_ahead(alike_, next);
            const BlockId block = alike_[next++];
            if (next == alike_.size()) alike_.truncate(next = 0);
            expand(block);
        }
        if (position_ == queue_.size()) return queue_.truncate(position_ = 0);
        if (next_node().depth > depth) return;
        const NodeId parent = next_node().parent;
        do {
            prefetch_ahead(queue_, position_);
            const BlockId block = queue_[position_++];
            if (position_ == queue_.size()) queue_.truncate(position_ = 0);  // or a list would fill the queue
            expand(block);
        } while (position_ < queue_.size() && alike_.size() < kMaxTogether && next_node().parent == parent);
    }
}

void Marker::start_from(std::uint32_t set_index) {
    const RootSet& set = roots_.sets[set_index];
    const NodeId top = tree_.add_root(set.key, set_index);
    for (const RootWord word : std::span(roots_.words).subspan(set.first_word, set.end_word - set.first_word)) {
        if (word.edge.strength() != weakest_) continue;
        const Vertex& target = vertices_[word.edge.target()];
        // Record the word in the node even if the block goes to another root.
        const NodeId id = tree_.step(top, target.group, weakest_ == Strength::Weak);
        if (Node& node = tree_[id]; node.entries == 0) {
            node.root = set_index;
            node.word_index = word.index;
        }
        if (target.node != kUnreached && tree_[target.node].top != top) {
            if (weakest_ != Strength::Weak) meet(id, word.edge.target());
            if (!target.is_kept) continue;
        }
        if (reach(top, kNoBlock, word.edge)) queue_.push_back(word.edge.target());
    }
}

// `waiting` is in order of depth. Each block joins the breadth-first search when that reaches the block's depth.
void Marker::follow(FlatArray<BlockId>& waiting) {
    for (std::size_t next = 0; next < waiting.size(); next++) {  // NOLINT(modernize-loop-convert): it may grow
        const BlockId block = waiting[next];
        const Vertex& vertex = vertices_[block];
        drain(tree_[vertex.node].depth);
        graph_.for_each_edge(vertex, [&](Edge edge) {
            if (edge.strength() != weakest_ || !reach(vertex.node, block, edge)) return;
            (vertices_[edge.target()].node == vertex.node ? alike_ : queue_).push_back(edge.target());
        });
    }
    drain();
}

void Marker::mark_from(std::span<const std::uint32_t> sets, Strength strength) {
    weakest_ = strength;
    for (const std::uint32_t set : sets) start_from(set);
    if (strength == Strength::Interior) {
        follow(with_interior_edges_);
        with_interior_edges_.truncate(0);
    }
    drain();
}

void Marker::mark_by_rank() {
    for (auto first = sets_.begin(); first != sets_.end();) {
        tree_.rank = roots_.sets[*first].rank;
        const auto end =
            std::find_if(first, sets_.end(), [&](std::uint32_t set) { return roots_.sets[set].rank != tree_.rank; });
        mark_from({first, end}, Strength::Start);
        mark_from({first, end}, Strength::Interior);
        first = end;
    }
}

void Marker::keep(const Paths& kept) {
    only_paths_ = &kept;
    mark_by_rank();
    only_paths_ = nullptr;
    for (Vertex& vertex : vertices_) vertex.is_kept = vertex.node != kUnreached;
    with_weak_edges_.truncate(0);
    reached_ = 0;
}

void Marker::mark_garbage() {
    // The collector rewrites the links of all its objects, so a change to a collectable block casts no doubt.
    unsettle([](const Vertex& vertex) { return vertex.is_orphan || (vertex.is_changed && !vertex.is_collectable); });
    const NodeId top = tree_.add_root(roots_.sets.back().key, roots_.sets.size() - 1);
    for (BlockId id = 0; id < blocks_.count() && reached_ < blocks_.count(); id++) {
        const Vertex& vertex = vertices_[id];
        if (vertex.node != kUnreached || !vertex.is_collectable || vertex.is_freed) continue;
        reach(top, kNoBlock, Edge::to(id, Strength::Start));
        queue_.push_back(id);
    }
    drain();
}

// A block that something outside the sample points to is never called lost.
void Marker::mark_held_by_unsampled() {
    const std::uint32_t set = roots_.sets.size() - 2;
    const NodeId top = tree_.add_root(roots_.sets[set].key, set);
    for (BlockId id = 0; id < blocks_.count(); id++) {
        const Vertex& vertex = vertices_[id];
        if (vertex.node == kUnreached && vertex.has_unlisted_source &&
            reach(top, kNoBlock, Edge::to(id, Strength::Start)))
            queue_.push_back(id);
    }
    drain();
}

void Marker::mark_held(const Paths& kept) {
    if (!kept.empty()) keep(kept);
    mark_by_rank();
    tree_.rank = Rank::Weak;
    weakest_ = Strength::Recent;
    follow(with_weak_edges_);
    weakest_ = Strength::Weak;
    follow(with_weak_edges_);
    mark_from(sets_, Strength::Weak);
    if (!graph_.collector.empty()) mark_garbage();
    if (pass_.is_of_sample) mark_held_by_unsampled();
    with_interior_edges_.release();
    with_weak_edges_.release();
    queue_.release();
    spread_sharing();
}

// A root dominates, and so retains, only those of its blocks that no other root's blocks lead to.
void Marker::spread_sharing() {
    for (std::size_t position = 0; position < shared_.size(); position++) {
        if (position % kBlocksPerReport == 0) pass_.report("finding what is shared", position, reached_);
        const Vertex& vertex = vertices_[shared_[position]];
        graph_.for_each_edge(vertex, [&](Edge edge) {
            Vertex& target = vertices_[edge.target()];
            if (edge.strength() == Strength::Weak || target.is_shared) return;
            if (tree_[target.node].top != tree_[vertex.node].top) return;
            target.is_shared = true;
            if (target.edges != 0) shared_.push_back(edge.target());
        });
    }
    shared_.release();
}

std::uint64_t Marker::mark_unsettled() {
    unsettle([](const Vertex& vertex) -> bool { return vertex.is_changed || vertex.is_orphan; });
    return cut_off_bytes_;
}

void Marker::unsettle(bool (*is_in_doubt)(const Vertex&)) {
    const auto take = [&](BlockId id) {
        if (vertices_[id].node != kUnreached) return;
        vertices_[id].node = kUnsettled;
        cut_off_bytes_ += vertices_[id].is_changed ? 0 : blocks_.size(id).amount().bytes;
        reached_++;
        queue_.push_back(id);
    };
    for (BlockId id = 0; id < blocks_.count() && reached_ < blocks_.count(); id++) {
        if (is_in_doubt(vertices_[id])) take(id);
    }
    for (std::size_t position = 0; position < queue_.size(); position++) {
        if (position % kBlocksPerReport == 0) pass_.report("following pointers", reached_, blocks_.count());
        graph_.for_each_edge(vertices_[queue_[position]], [&](Edge edge) { take(edge.target()); });
    }
    queue_.release();
}

// Each search starts at a block that no earlier search reached. So if the starts are marked in reverse order, one that
// is still unreached has no pointers to it except from its own cycle.
FlatArray<BlockId> Marker::heads_of_lost() {
    FlatArray<BlockId> heads(pass_.budget);
    for (BlockId id = 0; id < blocks_.count(); id++) {
        if (id % kBlocksPerReport == 0) pass_.report("sorting lost blocks", id, blocks_.count());
        if (vertices_[id].node != kUnreached || vertices_[id].is_seen) continue;
        heads.push_back(id);
        vertices_[id].is_seen = true;
        for (alike_.push_back(id); !alike_.empty();) {
            graph_.for_each_edge(vertices_[alike_.pop_back()], [&](Edge edge) {
                Vertex& target = vertices_[edge.target()];
                if (target.node != kUnreached || target.is_seen) return;
                target.is_seen = true;
                alike_.push_back(edge.target());
            });
        }
    }
    return heads;
}

// A stale word that points into the middle of a lost list would make the tail seem held. Count the tail as lost too if
// the front of the list is lost, and one doubtful word is the only other pointer to the tail.
void Marker::take_strays() {
    std::vector<NodeId> moved_to(tree_.size(), kUnreached);
    for (const auto& [lost, held] : lost_into_held_) {
        const Node& node = tree_[held];
        const bool is_on_stack = node.depth == 1 && roots_.sets[*tree_[node.top].root].root.place == Root::Place::Stack;
        if (node.entries == 1 && (node.is_weak || is_on_stack || node.rank == Rank::CLibrary)) moved_to[held] = lost;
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

void Marker::mark_lost() {
    if (reached_ == blocks_.count()) return;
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
        if (std::ranges::binary_search(roots_.once_on_stack, head)) tree_[top].doubtful_blocks += reached_ - before;
    }
    take_strays();
}

}  // namespace heaptap::census
