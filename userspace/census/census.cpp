#include "census/census.h"

#include <fmt/format.h>

#include <future>

#include "base/error.h"
#include "base/units.h"
#include "census/findings.h"
#include "census/heap_search.h"
#include "census/mark.h"
#include "census/moving_heads.h"
#include "census/recheck.h"
#include "census/software.h"
#include "census/summary.h"

namespace heaptap::census {
namespace {

constexpr int kMaxPasses = 4;
constexpr int kMaxRechecks = 3;

void require_alive(MemoryReader& memory) {
    std::array<std::byte, 1> byte{};
    const auto& mappings = memory.mappings();
    const auto writable = std::ranges::find_if(mappings, &Mapping::writable);
    if (writable == mappings.end() || memory.read(writable->start, byte) == MemoryReader::Result::ProcessGone) {
        throw Error("the process ended or called exec during the census");
    }
}

/// Then a pointer that moved was missed, and much with it, which another pass would find.
bool is_much_unsettled(const Marker& marker, const Inventory& inventory) {
    return marker.unsettled_bytes() > inventory.used_bytes() / 20;
}

}  // namespace

struct Surveyor::Knowledge {
    OpenMemory open_memory;
    Software software;
    Layouts layouts;
    HeapSearch search;
    GuessedVariables guessed_variables;
    Cuts cuts;
    MovingHeads heads;

    void recheck(const Pass& pass, const Inventory& inventory, const Graph& graph, Marker& marker) const;
    /// Nothing if another pass is needed.
    std::optional<Result> take_pass(const Pass& pass, int number);
};

// When a check clears most suspects, the few that are left may have passed it by chance.
void Surveyor::Knowledge::recheck(const Pass& pass, const Inventory& inventory, const Graph& graph,
                                  Marker& marker) const {
    for (int checks = 0; checks < kMaxRechecks && marker.unreached() != 0; checks++) {
        const FlatArray<BlockId> suspects = marker.suspects();
        const std::shared_ptr<MemoryReader> memory = open_memory();
        marker.mark_unsettled(
            cleared_suspects({*memory, pass.request, pass.budget}, layouts, inventory.blocks, graph, suspects));
        if (marker.unreached() > suspects.size() / 2) return;
    }
}

std::optional<Result> Surveyor::Knowledge::take_pass(const Pass& pass, int number) {
    const bool is_first = number == 1;
    Inventory inventory(pass.budget);
    take_inventory(pass, layouts, inventory);
    software.note_heaps(pass.memory, inventory);
    const Territory territory = survey_territory(pass, inventory);
    if (search.is_due(territory, software.modules().size()) && add_new_heaps(pass.memory, layouts)) return std::nullopt;
    if (pass.heads != nullptr) heads.begin_pass(inventory.blocks, inventory.claimed);
    Graph graph(pass.budget);
    try {
        if (inventory.has_blocks) scan_blocks(pass, inventory, graph);
    } catch (const OverLimit&) {
        inventory.has_blocks = false;
        inventory.blocks.release_blocks();
    }
    if (!graph.has_edges || layouts.empty()) return summarise(pass, inventory, territory, graph);

    // It reads nothing that marking writes.
    auto summary = std::async(std::launch::async, [&] { return summarise(pass, inventory, territory, graph); });
    Roots roots(pass.budget);
    HolderTree tree(inventory.groups);
    const std::uint64_t unread_bytes = graph.unread_bytes + territory.swapped_root_bytes;
    try {
        find_roots(pass, inventory.blocks, inventory.unreadable, territory, guessed_variables, roots);
        Marker marker(pass, inventory.blocks, graph, tree);
        marker.mark_held(roots);
        if (unread_bytes != 0) {
            marker.mark_unsettled(marker.suspects());  // any of them may be held from what could not be read
        } else if (pass.memory.is_live()) {
            // A stale word on a stack often points into a list whose head moves, and would hold it.
            if (number < kMaxPasses && marker.blocks_held_by_stacks() > inventory.blocks.count() / 4 &&
                (heads.would_help(pass.memory) || !std::exchange(heads.searches_blocks, true)))
                return std::nullopt;
            recheck(pass, inventory, graph, marker);
            if (is_much_unsettled(marker, inventory) && number < kMaxPasses) {
                heads.searches_blocks |= !is_first || !heads.would_help(pass.memory);
                return std::nullopt;
            }
        }
        marker.mark_lost(roots);
    } catch (const OverLimit&) {
        return summary.get();
    }
    Result result = summary.get();
    result.depth = Depth::Graph;
    add_block_findings(pass, {inventory, graph, roots, tree}, cuts, result);
    const std::string unsettled = format_bytes(static_cast<double>(result.unsettled.bytes));
    if (unread_bytes != 0 && result.unsettled.blocks != 0) {
        result.unreachable.reset();
        result.caveats.push_back(
            fmt::format("{} is {} and was not read, so what is lost cannot be told. No pointer was found to {}.",
                        format_bytes(static_cast<double>(unread_bytes)),
                        pass.memory.is_live() ? "swapped out" : "not in the core", unsettled));
    } else if (result.unsettled.bytes > inventory.used_bytes() / 100) {
        result.caveats.push_back(fmt::format("{} of blocks changed too quickly to tell who holds them.", unsettled));
    }
    return result;
}

Surveyor::Surveyor(OpenMemory open_memory) : knowledge_(new Knowledge{std::move(open_memory)}) {}
Surveyor::~Surveyor() = default;

Result Surveyor::look(const Request& request) {
    MemoryBudget budget(request.memory_limit);
    std::optional<Result> result;
    for (int passes = 1; !result; passes++) {
        const std::shared_ptr<MemoryReader> memory = knowledge_->open_memory();
        require_alive(*memory);
        knowledge_->software.update(*memory, request);
        if (knowledge_->layouts.empty()) add_new_heaps(*memory, knowledge_->layouts);
        MovingHeads* heads = memory->is_live() && request.depth == Depth::Graph ? &knowledge_->heads : nullptr;
        result = knowledge_->take_pass({*memory, request, budget, heads, &knowledge_->software}, passes);
        require_alive(*memory);
    }
    if (result->depth < request.depth && !result->heaps.empty()) {
        result->caveats.push_back(fmt::format(
            "The heap has too many blocks for the memory limit of {}, so {} are left out. Raise the limit to get them.",
            format_bytes(static_cast<double>(request.memory_limit)),
            result->depth == Depth::Types ? "holders and lost blocks" : "types, holders and lost blocks"));
    }
    bound_findings(*result);
    return std::move(*result);
}

}  // namespace heaptap::census
