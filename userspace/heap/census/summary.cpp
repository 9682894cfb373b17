#include "heap/census/summary.h"

#include <fmt/format.h>

#include "base/units.h"
#include "heap/census/charges.h"
#include "heap/runtimes/runtime.h"

namespace heaptap::census {
namespace {

/// Of the gap between two blocks: the bytes that share a page with the first block, and those with the second.
std::pair<std::uint64_t, std::uint64_t> pinned_between(AddressRange gap, std::uint64_t page_mask) {
    const std::uint64_t after_first = std::min(size_of(gap), -gap.start & page_mask);
    return {after_first, std::min(size_of(gap) - after_first, gap.end & page_mask)};
}

void count_blocks(const Inventory& inventory, const Graph& graph, std::vector<Group>& groups) {
    const BlockIndex& blocks = inventory.blocks;
    const std::uint64_t page_mask = system_page_bytes() - 1;
    std::uint64_t last_end = 0;
    Group* last = nullptr;
    for (BlockId id = 0; id < blocks.count(); id++) {
        Group& group = groups[raw(graph.vertices[id].group)];
        const std::uint64_t stride = blocks.size(id).stride;
        group.amount += blocks.size(id).amount();
        if (last != nullptr && inventory.sampling == nullptr && last_end < blocks.start(id)) {
            const auto [after_last, before_this] = pinned_between({last_end, blocks.start(id)}, page_mask);
            if (stride <= page_mask) group.pinned_bytes += before_this;
            if (blocks.size(id - 1).stride <= page_mask) last->pinned_bytes += after_last;
        }
        last = &group;
        last_end = blocks.start(id) + stride;
    }
}

std::vector<Group> list_groups(const Inventory& inventory, const Graph* graph) {
    std::vector<Group> groups;
    for (std::size_t id = 0; id < inventory.groups.size(); id++) {
        const GroupFacts& facts = inventory.groups[static_cast<GroupId>(id)];
        groups.push_back({facts.key, facts.heap, facts.name, {}, 0, facts.block_bytes});
    }
    if (graph != nullptr) {
        count_blocks(inventory, *graph, groups);
    } else {
        for (std::size_t size = 0; size < inventory.counts_by_size.size(); size++) {
            Group& group = groups[raw(inventory.blocks.sizes()[size].group)];
            group.amount += inventory.amount_of_size(size);
            group.untouched_bytes += inventory.untouched_by_size[size];
        }
    }
    std::erase_if(groups, [](const Group& group) { return group.amount.blocks == 0; });
    std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.amount.bytes; });
    if (groups.size() <= kMaxGroups) return groups;
    Group other{.key = kOtherKey, .name = {BlockName::By::BeingTheRest}};
    for (; groups.size() >= kMaxGroups; groups.pop_back()) {
        other.amount += groups.back().amount;
        other.pinned_bytes += groups.back().pinned_bytes;
    }
    groups.push_back(other);
    return groups;
}

constexpr std::array kHoldingNames{"", "pipes", "sockets", "descriptors", "page tables"};

/// Holdings replace the figures from RSS, which counts only the shared memory that this process has touched and maps.
void add_holdings(std::vector<Finding>& findings, const std::vector<Holding>& holdings) {
    for (const Holding& holding : holdings) {
        const bool is_shared = holding.what == Holding::What::SharedMemory;
        const auto is_backed = [&](const Finding& finding) {
            const RuntimePart* part = runtime_part_named(finding.place);
            return is_shared && part != nullptr && part->backing_file == holding.name;
        };
        if (const auto backed = std::ranges::find_if(findings, is_backed); backed != findings.end()) {
            backed->bytes = holding.bytes;  // RSS counts a page once for each of its mappings
            continue;
        }
        const MemoryKind kind = is_shared ? MemoryKind::Shared : MemoryKind::Kernel;
        const std::string name = is_shared ? holding.name : kHoldingNames.at(raw(holding.what));
        std::erase_if(findings, [&](const Finding& mapped) {
            return is_shared && mapped.kind >= MemoryKind::Shared && series_name(mapped.place) == series_name(name);
        });
        findings.push_back({key_of(kind, series_name(name)), kind, holding.bytes, holding.count, {}, name});
    }
}

std::vector<Finding> findings_outside_blocks(MemoryReader& memory, const Inventory& inventory,
                                             const AddressSpace& space, const std::vector<Holding>& holdings) {
    std::vector<Finding> findings;
    for (std::uint32_t index = 0; index < inventory.heaps.size(); index++) {
        const Heap& heap = inventory.heaps[index];
        findings.push_back({.key = free_memory_key(inventory, index),
                            .kind = heap.belongs_to_runtime ? MemoryKind::Runtime : MemoryKind::Allocator,
                            .bytes = heap.free_resident_bytes(),
                            .place = heap.allocator});
    }
    findings.push_back({.key = kUnreadableKey, .kind = MemoryKind::Mapping, .place = "unreadable parts of the heap"});
    for (const AddressRange range : inventory.unreadable) findings.back().bytes += memory.touched_bytes(range);
    std::map<Key, std::size_t> positions;
    for (const Region& region : space.regions) {
        if (region.resident_bytes + region.swapped_bytes == 0) continue;
        const auto [entry, is_new] = positions.try_emplace(region.finding(), findings.size());
        if (is_new) findings.push_back({.key = entry->first, .kind = region.kind, .place = region.name});
        findings[entry->second].bytes += region.resident_bytes + region.swapped_bytes;
        findings[entry->second].count++;
        findings[entry->second].follows_collector = region.follows_collector;
        findings[entry->second].is_unreadable_heap = region.root && region.root->place == Root::Place::UnreadableHeap;
        findings[entry->second].ended_threads += region.has_ended ? 1 : 0;
    }
    add_holdings(findings, holdings);
    std::erase_if(findings, [](const Finding& finding) { return finding.bytes == 0; });
    return findings;
}

std::vector<Location> list_witnesses(const Pass& pass, const Inventory& inventory, const AddressSpace& space,
                                     const Graph* graph) {
    std::vector<Location> witnesses = inventory.witnesses;
    for (std::size_t index = 0; index < witnesses.size(); index++) {
        const std::uint64_t address = pass.request.witnesses[index];
        Location& witness = witnesses[index];
        witness.is_resident = pass.memory.resident_bytes({address, address + 1}) != 0;
        if (const BlockId block = inventory.blocks.find(address); block != kNoBlock && graph != nullptr) {
            witness.group = inventory.groups[graph->vertices[block].group].key;
        }
        if (witness.state != Location::State::Unmapped) continue;
        if (const Region* region = find_containing(space.regions, address)) {
            witness.state = Location::State::OutsideHeap;
            witness.finding = region->finding();
        } else if (pass.memory.mapping_at(address) != nullptr) {
            witness.state = Location::State::Free;  // an allocator's own table
        }
    }
    return witnesses;
}

std::vector<std::string> list_caveats(const Inventory& inventory, const AddressSpace& space,
                                      const std::vector<Holding>& holdings) {
    const auto words = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
    std::vector<std::string> caveats;
    for (const std::string& allocator : space.unread_allocators) {
        caveats.push_back(fmt::format("heaptap cannot read the heap of {}. It takes up to {}.", allocator,
                                      words(space.resident.unreadable_heap)));
    }
    for (const Heap& heap : inventory.heaps) {
        if (heap.unreadable_bytes == 0) continue;
        caveats.push_back(fmt::format("{} of {}'s heap could not be read: {}.", words(heap.unreadable_bytes),
                                      heap.allocator, fmt::join(inventory.reasons, "; ")));
    }
    for (const Holding& holding : holdings) {
        if (holding.unmeasured == 0) continue;
        caveats.push_back(fmt::format(
            "What its {} {} have queued cannot be measured. That needs {}.", holding.unmeasured,
            kHoldingNames.at(raw(holding.what)),
            holding.what == Holding::What::Sockets
                ? "the modules tcp_diag, udp_diag and unix_diag, and CAP_SYS_ADMIN in another network namespace"
                : "Linux 5.6 and the right to ptrace it"));
    }
    return caveats;
}

}  // namespace

Result summarise(const Pass& pass, const Inventory& inventory, const AddressSpace& space, const Graph* graph) {
    const std::vector<Holding> holdings = pass.memory.holdings();
    Result result{.depth = graph != nullptr ? Depth::Types : Depth::Sizes,
                  .is_of_sample = graph != nullptr && inventory.sampling != nullptr,
                  .resident = space.resident,
                  .heaps = inventory.heaps,
                  .unread_allocators = space.unread_allocators,
                  .groups = list_groups(inventory, graph),
                  .findings = findings_outside_blocks(pass.memory, inventory, space, holdings),
                  .witnesses = list_witnesses(pass, inventory, space, graph),
                  .caveats = list_caveats(inventory, space, holdings),
                  .has_unread_runtime = !space.runtimes.empty()};
    for (const Runtime* runtime : known_runtimes()) {
        if (!result.collected_heap && runtime->collected_heap != nullptr && space.runtimes.contains(runtime))
            result.collected_heap = runtime->collected_heap->name;
    }
    add_charges(pass.memory, inventory, space, result);
    return result;
}

Result bounded(Result result) {
    constexpr std::size_t kKinds = raw(MemoryKind::Kernel) + 1;
    std::vector<Finding>& findings = result.findings;
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
    if (findings.size() <= kMaxFindings) return result;
    std::map<MemoryKind, Finding> others;
    std::map<Key, Key> summed_into;
    for (; findings.size() > kMaxFindings - kKinds; findings.pop_back()) {
        const Finding& small = findings.back();
        const Finding none{key_of_others(small.kind), small.kind, 0, 0, {}, "others"};
        Finding& other = others.try_emplace(small.kind, none).first->second;
        other.bytes += small.bytes;
        if (small.bytes_error) other.bytes_error = std::hypot(other.bytes_error.value_or(0), *small.bytes_error);
        other.count += small.count;
        other.charge.bytes += small.charge.bytes;
        summed_into[small.key] = other.key;
    }
    for (Location& witness : result.witnesses) {
        const auto sum = witness.finding ? summed_into.find(*witness.finding) : summed_into.end();
        if (sum != summed_into.end()) witness.finding = sum->second;
    }
    for (const auto& [kind, other] : others) findings.push_back(other);
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
    return result;
}

}  // namespace heaptap::census
