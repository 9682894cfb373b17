// Turns the words read from roots into edges, with one set for each variable, stack or mapping.
#include "heap/census/recycling.h"
#include "heap/census/roots.h"

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxVariables = 1 << 16;

class RootSorter {
  public:
    RootSorter(const Pass& pass, const BlockIndex& blocks, const Graph& graph, GuessedVariables& guessed, Roots& roots)
        : pass_(pass),
          blocks_(blocks),
          graph_(graph),
          guessed_(guessed),
          roots_(roots),
          recycling_(pass.memory, blocks, graph) {}

    /// The last reading of the roots came after that of the blocks, so its words need no check.
    void add(const RootReadings::Area& area, std::span<const RootReadings::Word> words, bool is_of_last_reading) {
        is_open_ = false;
        variable_ = {};
        for (const RootReadings::Word word : words) {
            const BlockId block = blocks_.find(blocks_.without_tag(word.value));
            // Skip a word that was read as part of a mapping, but has turned out to lie inside a block.
            if (block == kNoBlock || blocks_.find(word.address) != kNoBlock) continue;
            const bool can_check = !is_of_last_reading && word.address != 0 && word.form == Pointer::Form::Plain;
            if (can_check && recycling_.is_in_doubt(block) && !recycling_.still_leads(word.address, block)) continue;
            const Pointer pointer{word.value, area.rank == Rank::Weak ? Pointer::Form::Weak : word.form};
            if (const auto edge = graph_.edge_to(blocks_, block, pointer)) add_edge(area, word.address, *edge);
        }
    }

  private:
    void add_edge(const RootReadings::Area& area, std::uint64_t address, Edge edge) {
        Key key = area.key;
        if (area.root.place == Root::Place::Global) {
            if (!variable_.contains(address)) variable_ = variable_at(address, edge);
            last_ = {address, blocks_.size(edge.target()).group};
            key = key_of(key_of(MemoryKind::Held, "global"), variable_.start);
        }
        const Rank rank = rank_of(area.rank, edge);
        const RootSet* open = is_open_ ? &roots_.sets.back() : nullptr;
        if (open == nullptr || open->key != key || open->rank != rank || address < open->root.address) {
            Root root = area.root;
            if (root.place <= Root::Place::ThreadLocal) root.module_offset += address - root.address;
            root.address = address;
            roots_.sets.push_back({key, std::move(root), rank, roots_.words.size(), roots_.words.size()});
            is_open_ = true;
        }
        RootSet& set = roots_.sets.back();
        roots_.words.push_back({static_cast<std::uint32_t>((address - set.root.address) / 8), edge});
        set.end_word++;
    }

    /// A stack word that points straight into a chain of similar blocks is more often a cursor than the chain's head.
    [[nodiscard]] Rank rank_of(Rank rank, Edge edge) const {
        if (rank != Rank::Stack) return rank;
        const Vertex& vertex = graph_.vertices[edge.target()];
        bool is_in_chain = false;
        graph_.for_each_edge(vertex, [&](Edge next) {
            is_in_chain |= next.strength() != Strength::Weak && graph_.vertices[next.target()].group == vertex.group;
        });
        return is_in_chain ? Rank::Borrowed : rank;
    }

    /// Without a symbol, words count as one variable if they are as close as a container's fields, or could be elements
    /// of an array. Guesses are remembered, since different words are null in each look.
    AddressRange guess_variable(std::uint64_t address, Edge edge) {
        constexpr std::uint64_t kFieldGap = 16;
        constexpr std::uint64_t kElementGap = 1024;
        const auto after = guessed_.upper_bound(address);
        if (after != guessed_.begin()) {
            auto& [start, end] = *std::prev(after);
            const bool is_alike = last_.group == blocks_.size(edge.target()).group;
            const bool follows =
                start == variable_.start && address - last_.address <= (is_alike ? kElementGap : kFieldGap);
            if (follows || guessed_.size() >= kMaxVariables) end = std::max(end, address + 8);
            if (address < end) return {start, end};
        }
        guessed_.emplace(address, address + 8);
        return {address, address + 8};
    }

    AddressRange variable_at(std::uint64_t address, Edge edge) {
        const auto known = pass_.request.variable_at ? pass_.request.variable_at(address) : std::nullopt;
        return known && known->contains(address) ? *known : guess_variable(address, edge);
    }

    const Pass& pass_;
    const BlockIndex& blocks_;
    const Graph& graph_;
    GuessedVariables& guessed_;
    Roots& roots_;
    RecyclingCheck recycling_;
    bool is_open_ = false;  // the last set belongs to the current area
    AddressRange variable_;
    struct {
        std::uint64_t address = 0;
        GroupId group{};
    } last_;
};

}  // namespace

Roots RootReadings::resolve(const Pass& pass, const BlockIndex& blocks, const Graph& graph,
                            GuessedVariables& guessed) const {
    Roots roots(pass.budget);
    RootSorter sorter(pass, blocks, graph, guessed, roots);
    for (const Area& area : areas_) {
        pass.report("reading roots", area.first_word, words_.size());
        sorter.add(area, {&words_[area.first_word], area.end_word - area.first_word},
                   area.first_word >= first_of_last_reading_);
    }
    roots.sets.push_back({key_of(MemoryKind::Held, "unsampled"), {.place = Root::Place::Unsampled}, Rank::Weak});
    roots.sets.push_back({key_of(MemoryKind::Held, "collector"),
                          {.place = Root::Place::Collector, .name = graph.collector},
                          Rank::Weak});
    for (const std::uint64_t word : below_stacks_) {
        const BlockId block = blocks.find(blocks.without_tag(word));
        if (block != kNoBlock) roots.once_on_stack.push_back(block);
    }
    std::ranges::sort(roots.once_on_stack);
    return roots;
}

}  // namespace heaptap::census
