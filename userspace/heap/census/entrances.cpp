#include "heap/census/entrances.h"

#include <deque>
#include <unordered_set>

namespace heaptap::census {
namespace {

constexpr std::size_t kMinStrays = 16;  // of one shape
constexpr std::size_t kMaxShapes = 16;
constexpr std::size_t kMaxReads = 1 << 17;
constexpr std::size_t kMaxReadsOfTrail = 1 << 15;
constexpr std::size_t kStraysAsProof = 8;
constexpr std::size_t kMaxHeldOnTrail = 64;

/// Sampled blocks of one shape that no root has reached.
struct Strays {
    Shape shape;
    std::vector<BlockId> blocks;
    std::uint32_t offset = 0;  // at which most links point into them
    std::int64_t lead_of_offset = 0;
    std::optional<BlockId> entrance;
};

struct Entrance {
    BlockId source = kNoBlock;  // or a root
    std::uint64_t start = 0;
    const Strays* like = nullptr;
    std::set<Strays*> leads_to;
};

class EntranceSearch {
  public:
    EntranceSearch(const Pass& pass, const Roots& roots, const HolderTree& tree, SampleLinks& links, BlockIndex& blocks,
                   Graph& graph)
        : pass_(pass), roots_(roots), tree_(tree), links_(links), blocks_(blocks), graph_(graph) {}

    bool run(const RootReadings& readings) {
        list_strays();
        for (const std::uint64_t value : readings.values_by_rank()) try_entrance(kNoBlock, value);
        for (NodeId id = kFirstNode; id < tree_.size() && reads_ < kMaxReads; id++) {
            const BlockId block = tree_[id].first_block;
            if (block == kNoBlock || !is_held(block)) continue;
            constexpr std::uint64_t kMaxBytes = 1024;
            for (const std::uint64_t word : read(blocks_.start(block), std::min(blocks_.size(block).usable, kMaxBytes)))
                try_entrance(block, word);
        }
        add_vertices_and_edges();
        return !edges_.empty();
    }

  private:
    [[nodiscard]] bool is_held(BlockId block) const {
        const Node& node = tree_[graph_.vertices[block].node];
        const std::optional<std::uint32_t> set = tree_[node.top].root;
        return set && roots_.sets[*set].root.place != Root::Place::Unsampled &&
               roots_.sets[*set].root.place != Root::Place::Collector;
    }
    [[nodiscard]] bool is_stray(BlockId block) const {
        return graph_.vertices[block].has_unlisted_source && !graph_.vertices[block].is_freed && !is_held(block);
    }
    Strays* strays_like(BlockId block) {
        const auto found = std::ranges::find(strays_, links_.shapes[block], &Strays::shape);
        return found == strays_.end() ? nullptr : &*found;
    }

    void list_strays() {
        std::map<std::uint32_t, Strays> by_shape;
        for (BlockId id = 0; id < blocks_.count(); id++) {
            const Shape shape = links_.shapes[id];
            if (shape.pointers != 0 && is_stray(id))
                by_shape.try_emplace(shape.bits(), Strays{shape}).first->second.blocks.push_back(id);
        }
        for (auto& [bits, strays] : by_shape) {
            if (strays.blocks.size() >= kMinStrays) strays_.push_back(std::move(strays));
        }
        std::ranges::stable_sort(strays_, std::greater(), [](const Strays& strays) { return strays.blocks.size(); });
        strays_.resize(std::min(strays_.size(), kMaxShapes));
        for (const Link& link : links_.links) {
            Strays* strays =
                strays_.empty() || !is_stray(link.edge.target()) ? nullptr : strays_like(link.edge.target());
            if (strays == nullptr) continue;
            // Boyer and Moore's majority vote.
            if (strays->lead_of_offset == 0) strays->offset = 8U * link.target_word;
            strays->lead_of_offset += strays->offset == 8U * link.target_word ? 1 : -1;
        }
    }

    std::vector<std::uint64_t> read(std::uint64_t address, std::uint64_t bytes) {
        constexpr std::size_t kReadsPerReport = 1024;
        if (reads_++ % kReadsPerReport == 0) pass_.report("following long chains", reads_, kMaxReads);
        std::vector<std::uint64_t> words(bytes / 8);
        pass_.memory.read(address, std::as_writable_bytes(std::span(words)));
        return words;
    }

    [[nodiscard]] bool is_pointer(std::uint64_t word) const {
        return word != 0 && word % 8 == 0 && word == blocks_.without_tag(word) && blocks_.may_point_in(word);
    }

    /// The strays whose shape the block at `pointer` has, if any. It leaves that block's words in `words`.
    const Strays* recognise(std::uint64_t pointer, std::vector<std::uint64_t>& words) {
        AddressRange held;
        for (const Strays& strays : strays_) {
            const std::uint64_t start = pointer - strays.offset;
            const AddressRange range{start,
                                     start + std::min(blocks_.size(strays.blocks[0]).usable, 8 * (Shape::kWords - 1))};
            if (range.start != held.start || range.end != held.end) words = read(range.start, size_of(held = range));
            Shape shape{strays.shape.group};
            for (std::size_t at = 0; at < words.size(); at++) {
                if (words[at] != 0 && blocks_.may_point_in(words[at])) shape.add_pointer(at);
            }
            if (shape.pointers != 0 && shape.pointers == (strays.shape.pointers & ~(1U << (Shape::kWords - 1))))
                return &strays;
        }
        return nullptr;
    }

    void try_entrance(BlockId source, std::uint64_t pointer) {
        const BlockId known = is_pointer(pointer) ? blocks_.find(pointer) : kNoBlock;
        if (source != kNoBlock && known != kNoBlock && known >= links_.first_connector && is_stray(known))
            edges_.push_back({source, graph_.edge_to(blocks_, known, {pointer}).value()});
        if (strays_.empty() || reads_ >= kMaxReads || !is_pointer(pointer) || !tried_.insert(pointer).second) return;
        std::vector<std::uint64_t> words;
        Entrance entrance{.source = source, .like = recognise(pointer, words)};
        if (entrance.like == nullptr) return;
        entrance.start = pointer - entrance.like->offset;
        std::unordered_set<std::uint64_t> seen{pointer};
        std::size_t strays = 0;
        std::size_t held = 0;
        const std::size_t last_read = std::min(kMaxReads, reads_ + kMaxReadsOfTrail);
        for (std::deque<std::uint64_t> queue{pointer};
             !queue.empty() && reads_ < last_read && strays < kStraysAsProof && held < kMaxHeldOnTrail;
             queue.pop_front()) {
            const BlockId block = blocks_.find(queue.front());
            if (recognise(queue.front(), words) == nullptr) continue;
            if (block != kNoBlock && blocks_.size(block).weight != 0) {
                Strays* alike = is_stray(block) ? strays_like(block) : nullptr;
                (alike != nullptr ? strays : held)++;
                if (alike != nullptr) entrance.leads_to.insert(alike);
            }
            for (const std::uint64_t word : words) {
                if (is_pointer(word) && seen.insert(word).second) queue.push_back(word);
            }
        }
        if (strays == kStraysAsProof) entrances_.push_back(std::move(entrance));
    }

    /// Further entrances to the same strays point to the first, and so show as other holders.
    void add_vertices_and_edges() {
        const BlockId first_new = blocks_.count();
        FlatArray<Block> added(pass_.budget);
        for (const Entrance& entrance : entrances_) {
            BlockSize size = blocks_.size(entrance.like->blocks[0]);
            size.weight = 0;
            if (blocks_.find(entrance.start) == kNoBlock) added.push_back({entrance.start, blocks_.add_size(size)});
        }
        blocks_.add_late(added);
        graph_.vertices.extend(blocks_.count());
        for (const Entrance& entrance : entrances_) {
            const BlockId id = blocks_.find(entrance.start);
            if (id == kNoBlock) continue;
            if (id >= first_new) graph_.vertices[id].group = entrance.like->shape.group;
            if (entrance.source != kNoBlock) edges_.push_back({entrance.source, Edge::to(id, Strength::Start)});
            for (Strays* strays : entrance.leads_to) {
                if (strays->entrance) {
                    edges_.push_back({id, Edge::to(*strays->entrance, Strength::Start)});
                    continue;
                }
                strays->entrance = id;
                for (const BlockId block : strays->blocks) edges_.push_back({id, Edge::to(block, Strength::Start)});
            }
        }
        graph_.add_edges(edges_);
    }

    const Pass& pass_;
    const Roots& roots_;
    const HolderTree& tree_;
    SampleLinks& links_;
    BlockIndex& blocks_;
    Graph& graph_;
    std::vector<Strays> strays_;  // the commonest first
    std::vector<Entrance> entrances_;
    FlatArray<ExtraEdge> edges_{pass_.budget};
    std::unordered_set<std::uint64_t> tried_;
    std::size_t reads_ = 0;
};

}  // namespace

bool add_entrances(const Pass& pass, const RootReadings& readings, const Roots& roots, const HolderTree& tree,
                   SampleLinks& links, BlockIndex& blocks, Graph& graph) {
    return EntranceSearch(pass, roots, tree, links, blocks, graph).run(readings);
}

}  // namespace heaptap::census
