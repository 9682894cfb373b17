#include "census/recheck.h"

#include <numeric>

#include "census/roots.h"
#include "census/tree.h"
#include "census/word_reader.h"

namespace heaptap::census {
namespace {

/// A bit for each 64 bytes, modulo its size. It spares most pointers the cache misses of a look-up.
class AddressFilter {
  public:
    AddressFilter(MemoryBudget& budget, std::uint64_t bits)
        : words_(budget, std::bit_ceil(bits / 64 + 1)), mask_(words_.size() * 64 - 1) {}

    void add(AddressRange range) {
        const std::uint64_t first = range.start / kGrain;
        const std::uint64_t last = std::min((range.end - 1) / kGrain, first + mask_);
        for (std::uint64_t bit = first; bit <= last; bit++) words_[(bit & mask_) / 64] |= 1ULL << bit % 64;
    }
    [[nodiscard]] bool may_have(std::uint64_t address) const {
        const std::uint64_t bit = address / kGrain & mask_;
        return (words_[bit / 64] >> bit % 64 & 1U) != 0;
    }

  private:
    static constexpr std::uint64_t kGrain = 64;

    FlatArray<std::uint64_t> words_;
    std::uint64_t mask_;
};

/// Reads blocks as the walk reports them, close neighbours at once.
class SuspectCheck {
  public:
    SuspectCheck(const Pass& pass, const BlockIndex& blocks, const Graph& graph, std::span<const BlockId> suspects)
        : pass_(pass),
          blocks_(blocks),
          vertices_(graph.vertices),
          filter_(pass.budget, blocks.count()),
          states_(pass.budget, blocks.count()),
          reader_(pass.memory) {
        for (const BlockId id : suspects) filter_.add({blocks.start(id), blocks.end(id)});
    }

    void add(const BlockRun& run) {
        for (std::uint64_t each = 0, start = run.address; each < run.count; each++, start += run.stride) {
            const AddressRange range{start, start + run.usable_bytes};
            const BlockId suspect = suspect_at(start);
            const bool is_same =
                suspect != kNoBlock && blocks_.start(suspect) == start && blocks_.end(suspect) == range.end;
            add_part({range, is_same ? suspect : kNoBlock});
        }
    }

    void flush() {
        if (parts_.empty()) return;
        const AddressRange whole{parts_.front().start, parts_.back().end};
        if (size_of(whole) > WordReader::kMaxBytes) {
            check(parts_.front().suspect, [&](const auto& visit) {
                reader_.for_each_window(whole, [&](std::uint64_t address, Words words) {
                    pass_.report("checking lost blocks", address - whole.start, size_of(whole));
                    visit(words);
                });
            });
        } else {
            const Words words = reader_.read(whole);
            for (const Part& part : parts_) {
                check(part.suspect, [&](const auto& visit) {
                    visit(words.subspan((part.start - whole.start) / 8, size_of(part) / 8));
                });
            }
        }
        parts_.clear();
    }

    void note_pointer_to(BlockId id) { states_[id] = State::PointedAt; }
    [[nodiscard]] bool is_cleared(BlockId id) const { return states_[id] != State::Unchanged; }
    [[nodiscard]] std::uint64_t unread_bytes() const { return reader_.unread_bytes(); }

  private:
    enum class State : std::uint8_t { NotMet, Unchanged, PointedAt };
    /// One suspect, or other blocks with no more than a header between them.
    struct Part : AddressRange {
        BlockId suspect = kNoBlock;
    };

    [[nodiscard]] BlockId suspect_at(std::uint64_t address) const {
        if (!filter_.may_have(address)) return kNoBlock;
        const BlockId id = blocks_.find(address);
        return id != kNoBlock && vertices_[id].node == kUnreached ? id : kNoBlock;
    }

    void add_part(const Part& part) {
        if (!parts_.empty()) {
            Part& last = parts_.back();
            const std::uint64_t gap = part.start - last.end;
            if (gap >= WordReader::kWorthSkipping || part.end - parts_.front().start > WordReader::kMaxBytes) {
                flush();
            } else if (gap <= 8 && part.suspect == kNoBlock && last.suspect == kNoBlock) {
                last.end = part.end;
                return;
            }
        }
        parts_.push_back(part);
    }

    template <typename ForEachWindow>
    void check(BlockId suspect, const ForEachWindow& for_each_window) {
        if (suspect != kNoBlock) {
            std::uint64_t sum = 0;
            for_each_window([&](Words words) { sum = std::accumulate(words.begin(), words.end(), sum); });
            if (Vertex::checksum_of(sum) == vertices_[suspect].checksum) {
                states_[suspect] = std::max(states_[suspect], State::Unchanged);
                return;
            }
        }
        for_each_window([&](Words words) { find_pointers(words); });
    }

    // Which words are pointers cannot be predicted, so they are picked out without a branch.
    void find_pointers(Words words) {
        std::uint64_t* end = pointers_.data();
#pragma GCC unroll 4
        for (const std::uint64_t word : words) {
            *end = word;
            end += blocks_.may_point_in(word) ? 1 : 0;
        }
        for (const std::uint64_t word : std::span(pointers_.data(), end)) {
            if (const BlockId id = suspect_at(blocks_.without_tag(word)); id != kNoBlock) note_pointer_to(id);
        }
    }

    const Pass& pass_;
    const BlockIndex& blocks_;
    const FlatArray<Vertex>& vertices_;
    AddressFilter filter_;
    FlatArray<State> states_;  // for each block
    WordReader reader_;
    std::vector<Part> parts_;  // one large one, or as many as fit in a window
    std::vector<std::uint64_t> pointers_ = std::vector<std::uint64_t>(WordReader::kMaxBytes / 8);
};

}  // namespace

FlatArray<BlockId> cleared_suspects(const Pass& pass, const Layouts& layouts, const BlockIndex& blocks,
                                    const Graph& graph, std::span<const BlockId> suspects) {
    const Request request{.depth = Depth::Sizes, .progress = [&](std::string_view /*stage*/, double share) {
                              if (pass.request.progress) pass.request.progress("checking lost blocks", share);
                          }};
    const Pass walk{pass.memory, request, pass.budget};
    SuspectCheck check(walk, blocks, graph, suspects);
    Inventory inventory(pass.budget);
    take_inventory(walk, layouts, inventory, [&](const BlockRun& run) { check.add(run); });
    check.flush();

    const Territory territory = survey_territory(walk, inventory);
    GuessedVariables guessed;
    Roots roots(pass.budget);
    find_roots(walk, blocks, inventory.unreadable, territory, guessed, roots);
    for (const RootWord word : roots.words) check.note_pointer_to(word.edge.target());

    const bool is_whole = check.unread_bytes() + territory.swapped_root_bytes == 0;
    FlatArray<BlockId> cleared(pass.budget);
    for (const BlockId id : suspects) {
        if (!is_whole || check.is_cleared(id)) cleared.push_back(id);
    }
    return cleared;
}

}  // namespace heaptap::census
