#include "heap/census/stand_ins.h"

namespace heaptap::census {
namespace {

class StandIns {
  public:
    /// A head is a block that is pointed to by one of another shape, as the first of a hash chain is.
    StandIns(const Pass& pass, const BlockIndex& blocks, const Graph& graph, SampleLinks& links)
        : blocks_(blocks), links_(links), is_head_(blocks.count()), candidates_(pass.budget) {
        for (const Link& link : links.links) {
            const BlockId target = link.edge.target();
            if (link.shape != links.shapes[target] && link.edge.strength() != Strength::Weak) is_head_[target] = true;
        }
        for (const SampledPointer& pointer : links.pointers) {
            if (pointer.has_target && !graph.vertices[pointer.source].is_freed)
                candidates_.push_back({field_of(links.shapes[pointer.source], pointer.word, pointer.target),
                                       blocks.start(pointer.source), pointer.source});
        }
        links.pointers.release();
        std::ranges::sort(candidates_, {}, &Candidate::place);
    }

    // Earlier blocks are preferred, so that two neighbours do not stand in for each other. Within a chain only a head
    // will do, or a long list would pass its blocks on from one to the next, to whatever lies before it.
    [[nodiscard]] BlockId of(const Link& link) const {
        constexpr std::ptrdiff_t kNeighbours = 32;
        const BlockId target = link.edge.target();
        // Much may hang from a connector, and a guess is right only in the mean.
        if (target >= links_.first_connector) return kNoBlock;
        const Candidate source{field_of(link.shape, link.source_word, blocks_.size(target).group), link.source()};
        const auto fits = [&](BlockId id) {
            return id != target && (is_head_[id] || link.shape != links_.shapes[target]);
        };
        const Candidate* after = std::ranges::lower_bound(candidates_, source.place(), {}, &Candidate::place);
        for (const Candidate* each = after;
             each != candidates_.begin() && after - each < kNeighbours && (--each)->field == source.field;) {
            if (fits(each->id)) return each->id;
        }
        for (const Candidate* each = after;
             each != candidates_.end() && each - after < kNeighbours && each->field == source.field; ++each) {
            if (fits(each->id)) return each->id;
        }
        return kNoBlock;
    }

  private:
    struct Candidate {
        std::uint64_t field = 0;
        std::uint64_t start = 0;
        BlockId id = kNoBlock;

        [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> place() const { return {field, start}; }
    };

    const BlockIndex& blocks_;
    const SampleLinks& links_;
    std::vector<bool> is_head_;
    FlatArray<Candidate> candidates_;
};

/// Where the last reading has seen a link to a block, those of the first may be out of date.
void demote_earlier_links(const BlockIndex& blocks, const SampleLinks& links) {
    std::vector<bool> has_later(blocks.count());
    for (const Link& link : std::span(links.links).subspan(links.first_of_last_reading))
        has_later[link.edge.target()] = true;
    for (Link& link : std::span(links.links).first(links.first_of_last_reading)) {
        const Edge edge = link.edge;
        if (has_later[edge.target()]) link.edge = Edge::to(edge.target(), std::max(edge.strength(), Strength::Recent));
    }
}

}  // namespace

void add_sample_edges(const Pass& pass, const BlockIndex& blocks, SampleLinks& links, Graph& graph) {
    demote_earlier_links(blocks, links);
    const StandIns stand_ins(pass, blocks, graph, links);
    FlatArray<ExtraEdge> edges(pass.budget);
    for (const Link& link : links.links) {
        constexpr std::size_t kLinksPerReport = 1 << 16;
        if (const std::size_t done = &link - links.links.begin(); done % kLinksPerReport == 0)
            pass.report("joining the sample", done, links.links.size());
        Vertex& target = graph.vertices[link.edge.target()];
        BlockId source = blocks.find(link.source());
        if (source == kNoBlock || blocks.start(source) != link.source()) {
            target.has_unlisted_source = true;
            source = stand_ins.of(link);
        } else if (graph.vertices[source].is_freed) {
            target.is_orphan = true;
            continue;
        }
        if (source != kNoBlock) edges.push_back({source, link.edge});
    }
    graph.add_edges(edges);
}

}  // namespace heaptap::census
