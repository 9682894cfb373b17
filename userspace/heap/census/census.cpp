#include "heap/census/census.h"

#include <fmt/format.h>

#include <future>

#include "base/error.h"
#include "base/units.h"
#include "heap/census/heap_search.h"
#include "heap/census/holders.h"
#include "heap/census/software.h"
#include "heap/census/summary.h"

namespace heaptap::census {
namespace {

void require_alive(MemoryReader& memory) {
    std::array<std::byte, 1> byte{};
    const auto& mappings = memory.mappings();
    const auto writable = std::ranges::find_if(mappings, &Mapping::writable);
    if (writable == mappings.end() || memory.read(writable->start, byte) == MemoryReader::Result::ProcessGone) {
        throw Error("the process ended or called exec during the census");
    }
}

/// A running thread's CPU time is updated only at a timer tick, so all threads must also be blocked.
bool has_stood_still(MemoryReader& memory, const AddressSpace& space, std::optional<std::uint64_t> cpu_time) {
    const auto waits = [](const ThreadState& thread) { return thread.stack_pointer.has_value(); };
    return cpu_time && std::ranges::all_of(space.threads, waits) && std::ranges::all_of(memory.threads(), waits) &&
           memory.cpu_nanoseconds() == cpu_time;
}

}  // namespace

struct CensusTaker::Knowledge {
    OpenMemory open_memory;
    Software software;
    Layouts layouts;
    HeapSearch search;
    HolderHistory history;

    /// Returns nothing if the pass found a new heap, and must be repeated.
    std::optional<Result> take_pass(const Pass& pass);
};

std::optional<Result> CensusTaker::Knowledge::take_pass(const Pass& pass) {
    const auto cpu_time = pass.request.depth == Depth::Graph ? pass.memory.cpu_nanoseconds() : std::nullopt;
    Inventory inventory(pass.budget);
    take_inventory(pass, layouts, inventory);
    software.note_heaps(pass.memory, inventory);
    const AddressSpace space = map_address_space(pass, inventory);
    if (search.is_due(space, software.modules().size()) && add_new_heaps(pass.memory, layouts)) return std::nullopt;
    Graph graph(pass.budget);
    try {
        if (inventory.has_blocks) scan_blocks(pass, inventory, space, graph);
    } catch (const OverLimit&) {
        inventory.has_blocks = false;
        inventory.blocks.release_blocks();
    }
    if (!graph.has_edges || layouts.empty()) return summarise(pass, inventory, space, graph);

    // Safe in parallel: `summarise` reads nothing that marking writes.
    auto summary = std::async(std::launch::async, [&] { return summarise(pass, inventory, space, graph); });
    HolderSearch holders(pass, inventory, graph, history);
    try {
        holders.read_roots(space);
        if (pass.memory.is_live() && !has_stood_still(pass.memory, space, cpu_time)) {
            summary.wait();
            holders.mark_while_changing(open_memory, layouts);
        } else {
            holders.mark();
        }
    } catch (const OverLimit&) {
        return summary.get();
    }
    Result result = summary.get();
    holders.add_findings(result);
    return result;
}

CensusTaker::CensusTaker(OpenMemory open_memory) : knowledge_(new Knowledge{std::move(open_memory)}) {}
CensusTaker::~CensusTaker() = default;

Result CensusTaker::look(const Request& request) {
    MemoryBudget budget(request.memory_limit);
    std::optional<Result> result;
    while (!result) {
        const std::shared_ptr<MemoryReader> memory = knowledge_->open_memory();
        require_alive(*memory);
        knowledge_->software.update(*memory, request);
        if (knowledge_->layouts.empty()) add_new_heaps(*memory, knowledge_->layouts);
        result = knowledge_->take_pass({*memory, request, budget, &knowledge_->software});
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
