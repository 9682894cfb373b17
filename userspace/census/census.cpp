#include "census/census.h"

#include <fmt/format.h>

#include "allocators/allocators.h"
#include "base/error.h"
#include "base/units.h"
#include "census/findings.h"
#include "census/mark.h"
#include "census/summary.h"

namespace heaptap::census {
namespace {

constexpr int kMaxPasses = 4;
constexpr std::size_t kMaxHeaps = 32;

void require_alive(MemoryReader& memory) {
    std::array<std::byte, 1> byte{};
    const auto& mappings = memory.mappings();
    const auto writable = std::ranges::find_if(mappings, &Mapping::writable);
    if (writable == mappings.end() || memory.read(writable->start, byte) == MemoryReader::Result::ProcessGone) {
        throw Error("the process ended or called exec during the census");
    }
}

/// A block is lost only if every pass finds it unreached and unchanged. Returns false if another pass would help: a
/// pointer that moved was missed, and much with it; or so few suspects are left that they may be alike by chance.
bool settle(Marker& marker, const Suspects& earlier, std::uint64_t used_bytes) {
    const std::uint64_t unsettled_bytes = marker.mark_unsettled(earlier);
    return unsettled_bytes <= used_bytes / 20 && (marker.unreached() == 0 || marker.unreached() >= earlier.size() / 2);
}

}  // namespace

struct Surveyor::Knowledge {
    OpenMemory open_memory;
    Layouts layouts;
    GuessedVariables guessed_variables;
    Cuts cuts;

    void find_layouts(MemoryReader& memory);
    /// Nothing if another pass is needed, for which it leaves its `suspects`.
    std::optional<Result> take_pass(const Pass& pass, std::optional<Suspects>& suspects, bool is_last);
};

void Surveyor::Knowledge::find_layouts(MemoryReader& memory) {
    for (const Allocator& allocator : known_allocators()) {
        if (allocator.find_heaps == nullptr) continue;
        for (auto& layout : allocator.find_heaps(memory)) {
            if (layouts.size() < kMaxHeaps) layouts.push_back(std::move(layout));
        }
    }
}

std::optional<Result> Surveyor::Knowledge::take_pass(const Pass& pass, std::optional<Suspects>& suspects,
                                                     bool is_last) {
    Inventory inventory(pass.budget);
    take_inventory(pass, layouts, inventory);
    const Territory territory = survey_territory(pass, inventory);
    Graph graph(pass.budget);
    try {
        if (inventory.has_blocks) scan_blocks(pass, inventory, graph);
    } catch (const OverLimit&) {
        inventory.has_blocks = false;
        inventory.blocks.release_blocks();
    }
    const auto summary = [&] { return summarise(pass, inventory, territory, graph); };
    if (!graph.has_edges || layouts.empty()) return summary();

    Roots roots(pass.budget);
    HolderTree tree(inventory.groups);
    const std::uint64_t unread_bytes = graph.unread_bytes + territory.swapped_root_bytes;
    try {
        find_roots(pass, inventory, territory, guessed_variables, roots);
        Marker marker(pass, inventory.blocks, graph, tree);
        marker.mark_held(roots);
        if (marker.unreached() != 0 && unread_bytes != 0) {
            marker.mark_unsettled(Suspects(pass.budget));  // any of them may be held from what could not be read
        } else if (marker.unreached() != 0 && pass.memory.is_live()) {
            const bool is_settled = suspects && settle(marker, *suspects, inventory.used_bytes());
            suspects.reset();
            if (!is_settled && !is_last) {
                suspects = marker.suspects();
                return std::nullopt;
            }
        }
        marker.mark_lost(roots);
    } catch (const OverLimit&) {
        return summary();
    }
    Result result = summary();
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
    std::optional<Suspects> suspects;
    std::optional<Result> result;
    for (int passes = 1; !result; passes++) {
        const std::shared_ptr<MemoryReader> memory = knowledge_->open_memory();
        require_alive(*memory);
        if (knowledge_->layouts.empty()) knowledge_->find_layouts(*memory);
        result = knowledge_->take_pass({*memory, request, budget}, suspects, passes == kMaxPasses);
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
