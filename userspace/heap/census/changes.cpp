#include "heap/census/changes.h"

#include <map>

#include "heap/census/recycling.h"

namespace heaptap::census {
namespace {

class GraphUpdate {
  public:
    GraphUpdate(const Pass& pass, Inventory& inventory, Graph& graph)
        : pass_(pass),
          inventory_(inventory),
          blocks_(inventory.blocks),
          graph_(graph),
          vertices_(graph.vertices),
          first_late_(blocks_.count()),
          is_gone_(first_late_),
          late_(pass.budget),
          extra_(pass.budget) {}

    Changes run(const Layouts& layouts) {
        const Request request{.depth = Depth::Sizes, .progress = [&](std::string_view /*stage*/, double share) {
                                  if (pass_.request.progress) pass_.request.progress("walking the heap again", share);
                              }};
        const Pass walk{pass_.memory, request, pass_.budget};
        for (Vertex& vertex : vertices_) vertex.is_seen = false;
        Inventory latest(pass_.budget);
        take_inventory(walk, layouts, latest, [&](const BlockRun& run) { meet(run, latest.heaps.size()); });
        Changes changes{map_address_space(pass_, latest), latest.unreadable};

        note_freed(latest.unreadable);
        add_late_blocks();
        const FlatArray<FormerEdges> former = rescan_blocks(pass_, inventory_, changes.space, graph_);
        for (const FormerEdges each : former) demote_new_edges(each);
        changes.moved_pointers = keep_former_edges(former);
        graph_.add_edges(extra_);
        RecyclingCheck(pass_.memory, blocks_, graph_).drop_stale_edges(pass_, graph_);
        return changes;
    }

  private:
    std::uint32_t size_index(const BlockRun& run, std::uint32_t heap) {
        const auto [entry, is_new] = sizes_.try_emplace({heap, run.stride, run.usable_bytes});
        if (is_new) {
            entry->second =
                blocks_.add_size({run.usable_bytes, run.stride, heap, inventory_.groups.of_size(heap, run.stride)});
        }
        return entry->second;
    }

    /// Marks the block's targets as orphans: its pointers may survive in a copy that moves again before it is read.
    void note_gone(BlockId id) {
        is_gone_[id] = true;
        graph_.for_each_edge(vertices_[id], [&](Edge edge) { vertices_[edge.target()].is_orphan = true; });
    }

    void meet(const BlockRun& run, std::uint32_t heap) {
        for (std::uint64_t each = 0, start = run.address; each < run.count; each++, start += run.stride) {
            const bool is_next = next_ < first_late_ && blocks_.start(next_) == start && !vertices_[next_].is_freed;
            const BlockId id = is_next ? next_ : blocks_.find(start);
            if (id == kNoBlock || blocks_.start(id) != start) {
                late_.push_back({start, size_index(run, heap)});
                continue;
            }
            next_ = id + 1;
            Vertex& vertex = vertices_[id];
            vertex.is_seen = true;
            if (!vertex.is_freed && blocks_.size(id).usable == run.usable_bytes) continue;
            blocks_.resize(id, size_index(run, heap));
            note_gone(id);
            vertex.edges = 0;
            vertex.is_freed = false;
            vertex.is_changed = vertex.is_stale = true;
        }
    }

    void note_freed(const std::vector<AddressRange>& unreadable) {
        for (BlockId id = 0; id < first_late_; id++) {
            Vertex& vertex = vertices_[id];
            if (!vertex.is_seen && !vertex.is_freed) {
                vertex.is_changed = true;
                vertex.is_freed = find_containing(unreadable, blocks_.start(id)) == nullptr;
                if (vertex.is_freed) note_gone(id);
            }
            vertex.is_seen = false;
        }
    }

    /// A pointer to a new block may have been resolved to the old block at that address, so its source is read again.
    void doubt_pointers_to_gone() {
        if (std::ranges::find(is_gone_, true) == is_gone_.end()) return;
        for (Vertex& vertex : vertices_) {
            graph_.for_each_edge(vertex, [&](Edge edge) {
                if (is_gone_[edge.target()]) vertex.is_stale = true;
            });
        }
    }

    void add_late_blocks() {
        doubt_pointers_to_gone();
        blocks_.add_late(late_);
        graph_.vertices.extend(blocks_.count());
        graph_.checksums.extend(blocks_.count());
        for (BlockId id = first_late_; id < blocks_.count(); id++)
            vertices_[id].is_changed = vertices_[id].is_stale = true;
        for (const LoosePointer pointer : graph_.loose) {
            const BlockId target = blocks_.find(pointer.address);
            if (target == kNoBlock || target < first_late_ || is_gone_[pointer.source]) continue;
            extra_.push_back({pointer.source, graph_.edge_to(blocks_, target, {pointer.address}).value()});
        }
        graph_.loose.truncate(0);
    }

    void set_seen(const Vertex& source, bool is_seen) {
        graph_.for_each_edge(source, [&](Edge edge) { vertices_[edge.target()].is_seen = is_seen; });
    }

    /// Weakens a block's new edges to much smaller blocks. It may have been freed and split since the walk, in which
    /// case the pointers belong to the pieces.
    void demote_new_edges(FormerEdges former) {
        const std::uint64_t bytes = blocks_.size(former.block).stride;
        set_seen({.edges = former.edges}, true);
        graph_.change_edges(vertices_[former.block], [&](Edge edge) {
            const BlockId target = edge.target();
            const bool stays = vertices_[target].is_seen || 2 * blocks_.size(target).stride > bytes;
            return stays ? edge : Edge::to(target, std::max(edge.strength(), Strength::Recent));
        });
        set_seen({.edges = former.edges}, false);
    }

    /// Keeps the edges that have disappeared from their blocks, and returns their number.
    std::uint64_t keep_former_edges(const FlatArray<FormerEdges>& former) {
        const std::size_t before = extra_.size();
        for (const FormerEdges each : former) {
            set_seen(vertices_[each.block], true);
            graph_.for_each_edge({.edges = each.edges}, [&](Edge edge) {
                if (!vertices_[edge.target()].is_seen) extra_.push_back({each.block, edge});
            });
            set_seen(vertices_[each.block], false);
        }
        return extra_.size() - before;
    }

    const Pass& pass_;
    Inventory& inventory_;
    BlockIndex& blocks_;
    Graph& graph_;
    const FlatArray<Vertex>& vertices_;
    BlockId first_late_;
    BlockId next_ = 0;           // the block that the walk is likely to meet next
    std::vector<bool> is_gone_;  // freed or resized since the previous walk
    FlatArray<Block> late_;
    FlatArray<ExtraEdge> extra_;
    std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>, std::uint32_t> sizes_;
};

}  // namespace

Changes read_changes(const Pass& pass, const Layouts& layouts, Inventory& inventory, Graph& graph) {
    return GraphUpdate(pass, inventory, graph).run(layouts);
}

}  // namespace heaptap::census
