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

// What the tables take, as measured. A block with several pointers takes more.
constexpr std::uint64_t kLeastBytesOfBlock = 32;
constexpr std::uint64_t kBytesOfSampledBlock = 256;
// A million blocks give a holder of 1% of the heap an error of 2% of its size. More would only take longer.
constexpr std::uint64_t kMaxSampledBlocks = 1 << 20;
constexpr std::uint64_t kMinSampledBlocks = 1 << 10;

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
    const auto has_not_run = [&] { return cpu_time && memory.cpu_nanoseconds() == cpu_time; };
    return std::ranges::all_of(space.threads, waits) && has_not_run() && std::ranges::all_of(memory.threads(), waits) &&
           has_not_run();
}

}  // namespace

struct CensusTaker::Knowledge {
    OpenMemory open_memory;
    Software software;
    Layouts layouts;
    HeapSearch search;
    HolderHistory history;

    ClassCounts counts;  // as of the last walk
    Sampling sampling;
    std::uint64_t too_many_blocks = UINT64_MAX;  // as many have not fitted the limit before

    [[nodiscard]] std::uint64_t block_count() const {
        std::uint64_t count = 0;
        for (const auto& [size, blocks] : counts) count += blocks;
        return count;
    }
    /// Returns nothing if the pass found a new heap, and must be repeated. Throws OverLimit.
    std::optional<Result> take_pass(const Pass& pass);
    Result take_holders(const Pass& pass, Inventory& inventory, const AddressSpace& space,
                        std::optional<std::uint64_t> cpu_time);
};

std::optional<Result> CensusTaker::Knowledge::take_pass(const Pass& pass) {
    const auto cpu_time = pass.request.depth == Depth::Graph ? pass.memory.cpu_nanoseconds() : std::nullopt;
    Inventory inventory(pass.budget, pass.is_of_sample ? &sampling : nullptr);
    take_inventory(pass, layouts, inventory);
    counts = inventory.counts_by_class();
    software.note_heaps(pass.memory, inventory);
    const AddressSpace space = map_address_space(pass, inventory);
    if (search.is_due(space, software.modules().size()) && add_new_heaps(pass.memory, layouts)) return std::nullopt;
    if (pass.request.depth == Depth::Sizes || layouts.empty()) return summarise(pass, inventory, space, nullptr);
    if (!inventory.has_blocks) throw OverLimit();
    if (pass.request.walked) pass.request.walked(bounded(summarise(pass, inventory, space, nullptr)));
    return take_holders(pass, inventory, space, cpu_time);
}

Result CensusTaker::Knowledge::take_holders(const Pass& pass, Inventory& inventory, const AddressSpace& space,
                                            std::optional<std::uint64_t> cpu_time) {
    Graph graph(pass.budget);
    HolderSearch holders(pass, inventory, graph, history);
    if (pass.is_of_sample) {
        holders.mark_sample(open_memory, layouts, space);
        Result result = summarise(pass, inventory, space, &graph);
        if (pass.request.depth == Depth::Graph) holders.add_findings(result);
        return result;
    }
    scan_blocks(pass, inventory, space, graph);
    if (pass.request.depth == Depth::Types) return summarise(pass, inventory, space, &graph);

    // Safe in parallel: `summarise` reads nothing that marking writes.
    auto summary = std::async(std::launch::async, [&] { return summarise(pass, inventory, space, &graph); });
    holders.read_roots(space);
    if (pass.memory.is_live() && !has_stood_still(pass.memory, space, cpu_time)) {
        summary.wait();
        holders.mark_while_changing(open_memory, layouts);
    } else {
        holders.mark();
    }
    Result result = summary.get();
    holders.add_findings(result);
    return result;
}

CensusTaker::CensusTaker(OpenMemory open_memory) : knowledge_(new Knowledge{std::move(open_memory)}) {}
CensusTaker::~CensusTaker() = default;

// Tries all blocks, then ever smaller samples, and at last the allocators' tables alone.
Result CensusTaker::look(Request request) {
    Knowledge& known = *knowledge_;
    const Depth wanted = request.depth;
    MemoryBudget budget(request.memory_limit);
    std::uint64_t sample_blocks = std::min(request.memory_limit / kBytesOfSampledBlock, kMaxSampledBlocks);
    const std::uint64_t fitting_blocks =
        std::min(request.memory_limit / kLeastBytesOfBlock, known.too_many_blocks / 4 * 3);
    bool takes_sample = known.block_count() >= fitting_blocks;
    std::optional<Result> result;
    while (!result) {
        const std::shared_ptr<MemoryReader> memory = known.open_memory();
        require_alive(*memory);
        known.software.update(*memory, request);
        if (known.layouts.empty()) add_new_heaps(*memory, known.layouts);
        if (takes_sample && sample_blocks < kMinSampledBlocks) request.depth = Depth::Sizes;
        takes_sample = takes_sample && request.depth != Depth::Sizes;
        if (takes_sample) known.sampling.plan(known.counts, sample_blocks);
        try {
            result = known.take_pass({*memory, request, budget, &known.software, takes_sample});
        } catch (const OverLimit&) {
            if (std::exchange(takes_sample, true)) {
                sample_blocks /= 4;
            } else {
                known.too_many_blocks = known.block_count();
            }
        }
        require_alive(*memory);
    }
    const std::string too_many = "The heap has too many blocks for the memory limit of " +
                                 format_bytes(static_cast<double>(request.memory_limit));
    if (result->is_of_sample) {
        result->caveats.push_back(too_many +
                                  ", so holders and lost blocks are estimated from a sample. What only lost blocks "
                                  "point to may not count as lost. Raise the limit for exact figures.");
    } else if (request.depth < wanted) {
        result->caveats.push_back(too_many +
                                  ", so types, holders and lost blocks are left out. Raise the limit to get them.");
    }
    return bounded(std::move(*result));
}

}  // namespace heaptap::census
