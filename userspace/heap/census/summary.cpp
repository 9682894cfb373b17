#include "heap/census/summary.h"

#include <fmt/format.h>

#include "base/units.h"
#include "heap/census/charges.h"
#include "heap/census/runtimes/hotspot.h"

namespace heaptap::census {
namespace {

/// The free bytes between two blocks that lie on a page of the first, and on a page of the second.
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
        group.amount += {1, stride};
        if (last != nullptr && last_end < blocks.start(id)) {
            const auto [after_last, before_this] = pinned_between({last_end, blocks.start(id)}, page_mask);
            if (stride <= page_mask) group.pinned_bytes += before_this;
            if (blocks.size(id - 1).stride <= page_mask) last->pinned_bytes += after_last;
        }
        last = &group;
        last_end = blocks.start(id) + stride;
    }
}

std::vector<Group> list_groups(const Inventory& inventory, const Graph& graph) {
    std::vector<Group> groups;
    for (std::size_t id = 0; id < inventory.groups.size(); id++) {
        const GroupFacts& facts = inventory.groups[static_cast<GroupId>(id)];
        groups.push_back({facts.key, facts.heap, facts.type, facts.label, {}, 0, facts.block_bytes});
    }
    if (inventory.has_blocks) {
        count_blocks(inventory, graph, groups);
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
    Group other{.key = kOtherKey, .label = "other blocks"};
    for (; groups.size() >= kMaxGroups; groups.pop_back()) {
        other.amount += groups.back().amount;
        other.pinned_bytes += groups.back().pinned_bytes;
    }
    groups.push_back(other);
    return groups;
}

constexpr std::array kHoldingNames{"", "pipes", "sockets", "descriptors", "page tables"};

/// Of shared memory, RSS has only what this process has touched and still maps.
void add_holdings(std::vector<Finding>& findings, const std::vector<Holding>& holdings) {
    for (const Holding& holding : holdings) {
        const bool is_shared = holding.what == Holding::What::SharedMemory;
        const auto java_heap = std::ranges::find(findings, kJavaHeap, &Finding::type);
        if (is_shared && holding.name == kZgcHeapFile && java_heap != findings.end()) {
            java_heap->bytes = holding.bytes;  // RSS counts a page up to three times
            continue;
        }
        const Kind kind = is_shared ? Kind::Shared : Kind::Kernel;
        const std::string name = is_shared ? holding.name : kHoldingNames.at(raw(holding.what));
        std::erase_if(findings, [&](const Finding& mapped) {
            return is_shared && mapped.kind >= Kind::Shared && series_name(mapped.type) == series_name(name);
        });
        findings.push_back({key_of(kind, series_name(name)), kind, holding.bytes, holding.count, name});
    }
}

std::vector<Finding> findings_outside_blocks(MemoryReader& memory, const Inventory& inventory,
                                             const Territory& territory, const std::vector<Holding>& holdings) {
    std::vector<Finding> findings;
    for (std::uint32_t index = 0; index < inventory.heaps.size(); index++) {
        const Heap& heap = inventory.heaps[index];
        findings.push_back({.key = free_memory_key(inventory, index),
                            .kind = heap.belongs_to_runtime ? Kind::Runtime : Kind::Allocator,
                            .bytes = heap.free_resident_bytes(),
                            .type = heap.allocator});
    }
    findings.push_back({.key = kUnreadableKey, .kind = Kind::Mapping, .type = "unreadable parts of the heap"});
    for (const AddressRange range : inventory.unreadable) findings.back().bytes += memory.touched_bytes(range);
    std::map<Key, std::size_t> positions;
    for (const Tract& tract : territory.tracts) {
        if (tract.resident_bytes + tract.swapped_bytes == 0) continue;
        const auto [entry, is_new] = positions.try_emplace(tract.finding(), findings.size());
        if (is_new) findings.push_back({.key = entry->first, .kind = tract.kind, .type = tract.name});
        findings[entry->second].bytes += tract.resident_bytes + tract.swapped_bytes;
        findings[entry->second].count++;
        findings[entry->second].follows_collector = tract.follows_collector;
        findings[entry->second].type_count += tract.has_ended ? 1 : 0;
    }
    add_holdings(findings, holdings);
    std::erase_if(findings, [](const Finding& finding) { return finding.bytes == 0; });
    return findings;
}

std::vector<Witness> list_witnesses(const Pass& pass, const Inventory& inventory, const Territory& territory,
                                    const Graph& graph) {
    std::vector<Witness> witnesses = inventory.witnesses;
    for (std::size_t index = 0; index < witnesses.size(); index++) {
        const std::uint64_t address = pass.request.witnesses[index];
        Witness& witness = witnesses[index];
        witness.is_resident = pass.memory.resident_bytes({address, address + 1}) != 0;
        if (const BlockId block = inventory.blocks.find(address); block != kNoBlock) {
            witness.group = inventory.groups[graph.vertices[block].group].key;
        }
        if (witness.state != Witness::State::Unmapped) continue;
        if (const Tract* tract = find_containing(territory.tracts, address)) {
            witness.state = Witness::State::OutsideHeap;
            witness.finding = tract->finding();
        } else if (pass.memory.mapping_at(address) != nullptr) {
            witness.state = Witness::State::Free;  // an allocator's own table
        }
    }
    return witnesses;
}

std::vector<std::string> list_caveats(const Inventory& inventory, const Territory& territory,
                                      const std::vector<Holding>& holdings) {
    const auto words = [](std::uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
    std::vector<std::string> caveats;
    for (const std::string& allocator : territory.unread_allocators) {
        caveats.push_back(fmt::format("heaptap cannot read the heap of {}. It takes up to {}.", allocator,
                                      words(territory.resident.unreadable_heap)));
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

Result summarise(const Pass& pass, const Inventory& inventory, const Territory& territory, const Graph& graph) {
    const std::vector<Holding> holdings = pass.memory.holdings();
    Result result{.depth = inventory.has_blocks ? Depth::Types : Depth::Sizes,
                  .resident = territory.resident,
                  .heaps = inventory.heaps,
                  .unread_allocators = territory.unread_allocators,
                  .groups = list_groups(inventory, graph),
                  .findings = findings_outside_blocks(pass.memory, inventory, territory, holdings),
                  .witnesses = list_witnesses(pass, inventory, territory, graph),
                  .caveats = list_caveats(inventory, territory, holdings),
                  .runtimes = territory.runtimes};
    add_charges(pass.memory, inventory, territory, result);
    return result;
}

void bound_findings(Result& result) {
    constexpr std::size_t kKinds = raw(Kind::Kernel) + 1;
    std::vector<Finding>& findings = result.findings;
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
    if (findings.size() <= kMaxFindings) return;
    std::map<Kind, Finding> others;
    std::map<Key, Key> summed_into;
    for (; findings.size() > kMaxFindings - kKinds; findings.pop_back()) {
        const Finding& small = findings.back();
        const Finding none{key_of_others(small.kind), small.kind, 0, 0, "others"};
        Finding& other = others.try_emplace(small.kind, none).first->second;
        other.bytes += small.bytes;
        other.count += small.count;
        other.charge.bytes += small.charge.bytes;
        summed_into[small.key] = other.key;
    }
    for (Witness& witness : result.witnesses) {
        const auto sum = witness.finding ? summed_into.find(*witness.finding) : summed_into.end();
        if (sum != summed_into.end()) witness.finding = sum->second;
    }
    for (const auto& [kind, other] : others) findings.push_back(other);
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
}

}  // namespace heaptap::census
