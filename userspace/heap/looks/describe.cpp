// Turns a look into the figures and facts of a snapshot.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "heap/looks/look.h"
#include "heap/runtimes/runtime.h"

namespace heaptap::looks {
namespace {

using By = BlockName::By;
using Form = FindingFacts::Form;

constexpr std::size_t kGroupsInFinding = 5;
constexpr std::size_t kMaxFreeCauses = 3;

struct NamedAmount {
    BlockName name;
    census::Amount amount;
};

/// The finding's largest groups of blocks, largest first.
std::vector<NamedAmount> groups_of(const census::Result& result, census::Key finding) {
    std::map<std::string, NamedAmount> sums;
    const auto add = [&](const BlockName& name, census::Amount amount) {
        sums.try_emplace(name.label(), NamedAmount{name}).first->second.amount += amount;
    };
    for (const census::Holder& holder : result.holders) {
        if (holder.finding != finding) continue;
        census::Amount rest = holder.own;
        if (const census::Amount& most = holder.of_main_class; 2 * most.bytes > rest.bytes) {
            add(holder.main_class, most);
            rest = {rest.blocks - most.blocks, rest.bytes - most.bytes};
        }
        if (rest.blocks > 0) add(holder.name, rest);
    }
    std::vector<NamedAmount> groups;
    groups.reserve(sums.size());
    for (auto& [label, sum] : sums) groups.push_back(std::move(sum));
    std::ranges::stable_sort(groups, std::greater(), [](const NamedAmount& group) { return group.amount.bytes; });
    groups.resize(std::min(groups.size(), kGroupsInFinding));
    return groups;
}

/// The blocks that make up most of the bytes, preceded by the container's elements if their type is known.
std::vector<BlockCount> main_blocks(const census::Finding& found, std::span<const NamedAmount> groups) {
    BlockCount elements = found.elements;
    if (elements.blocks == 0) return {{{}, found.count}};
    const auto own = std::ranges::find(groups, elements.name, &NamedAmount::name);
    if (own != groups.end()) elements.blocks = own->amount.blocks;
    const bool has_majority = !groups.empty() && 2 * groups.front().amount.bytes > found.bytes;
    if (groups.empty() || (has_majority && own == groups.begin())) return {elements};
    if (!has_majority && !elements.name.is_type()) return {{{By::SeveralSizes}, found.count}};
    if (!has_majority) return {elements, {{By::BeingTheRest}, found.count - std::min(found.count, elements.blocks)}};
    const BlockCount bulk{groups.front().name, groups.front().amount.blocks};
    return elements.name.is_type() ? std::vector{elements, bulk} : std::vector{bulk};
}

FreeMemory free_memory_of(const census::Result& result, std::size_t index) {
    const census::Heap& heap = result.heaps[index];
    FreeMemory free{.releasable_bytes = heap.releasable_bytes,
                    .pinned_bytes = heap.pinned_bytes,
                    .cached_bytes = heap.cached_bytes,
                    .exceeds_used = heap.pinned_bytes > heap.used.bytes,
                    .arenas = heap.arenas};
    if (!heap.free_by_arena.empty()) free.fullest_arena_bytes = heap.free_by_arena[0].resident_bytes;
    for (const census::FreeShare& share : heap.free_by_size_class) {
        if (share.id != 0) free.set_aside.push_back({share.resident_bytes, {{By::Size, "", share.id}}});
    }
    for (const census::Group& group : result.groups) {
        if (group.heap == index)
            free.pinned_by.push_back({group.pinned_bytes, {group.name, group.amount.blocks}, group.amount.bytes});
    }
    for (std::vector<FreeCause>* causes : {&free.set_aside, &free.pinned_by}) {
        std::erase_if(*causes,
                      [&](const FreeCause& each) { return each.free_bytes <= heap.free_resident_bytes() / 10; });
        std::ranges::stable_sort(*causes, std::greater(), &FreeCause::free_bytes);
        causes->resize(std::min(causes->size(), kMaxFreeCauses));
    }
    return free;
}

void describe_blocks(const census::Result& result, const census::Finding& found, Finding& finding) {
    finding.blocks = found.count;
    finding.bytes_error = found.bytes_error;
    if (found.elements.name.is_type()) finding.type = found.elements.name.type;
    const std::vector<NamedAmount> groups = groups_of(result, found.key);
    for (const auto& [name, amount] : groups) finding.groups.push_back({name.label(), amount.blocks, amount.bytes});
    FindingFacts& facts = *finding.facts;
    facts.main_blocks = main_blocks(found, groups);
    if (found.charge.bytes != 0) facts.untouched_bytes = found.bytes - std::min(found.bytes, found.charge.bytes);
    if (!found.root || found.root->name.empty()) return;

    finding.held_by = {found.root->name};
    for (std::size_t step = 0; step + 1 < found.path.size(); step++)
        finding.held_by->push_back(found.path[step].label());
    std::vector<std::string>& others = finding.also_held_by;
    for (const census::Root& other : found.other_roots) {
        if (other.name != found.root->name && std::ranges::count(others, other.name) == 0) others.push_back(other.name);
    }
    if (found.kind == MemoryKind::Held && found.retained_bytes < found.bytes / 10 * 9)
        facts.also_held_bytes = found.bytes - found.retained_bytes;
}

void describe_place(const census::Result& result, const census::Finding& found, Finding& finding) {
    FindingFacts& facts = *finding.facts;
    facts.count = found.count;
    facts.ended_threads = found.ended_threads;
    if (found.is_unreadable_heap) facts.form = Form::UnreadableHeap;
    if (!found.place.empty()) finding.place = found.place;
    if (const RuntimePart* part = found.kind == MemoryKind::Runtime ? runtime_part_named(found.place) : nullptr) {
        finding.type = found.place;
        facts.place_in_words = part->in_words;
        facts.remedies = {std::string(part->advice)};
    }
    const auto heap = std::ranges::find(result.heaps, found.place, &census::Heap::allocator);
    if (found.kind != MemoryKind::Allocator || heap == result.heaps.end()) return;
    facts.free = free_memory_of(result, heap - result.heaps.begin());
    facts.remedies = heap->advice;
}

Finding describe_finding(const census::Result& result, const census::Finding& found) {
    Finding finding{.kind = found.kind,
                    .bytes = found.bytes,
                    .facts = {{.form = found.key == census::key_of_others(found.kind) ? Form::Rest : Form::Plain,
                               .hidden = found.hidden,
                               .is_doubtful = found.is_doubtful,
                               .lazy_bytes = found.charge.lazy_bytes,
                               .swapped_bytes = found.charge.swapped_bytes,
                               .hugetlb_bytes = found.charge.hugetlb_bytes}}};
    (found.is_blocks() ? describe_blocks : describe_place)(result, found, finding);
    return finding;
}

/// Without the pointer graph, holders are unknown, so each group of blocks becomes a finding.
void add_group_findings(std::vector<Finding>& findings, const census::Result& result) {
    for (const census::Group& group :
         std::span(result.groups).first(std::min(result.groups.size(), census::kMaxFindings))) {
        const auto [blocks, bytes] = group.amount;
        findings.push_back(
            {.kind = result.heaps[group.heap].belongs_to_runtime ? MemoryKind::Runtime : MemoryKind::Held,
             .bytes = bytes,
             .blocks = blocks,
             .type = group.name.is_type() ? std::optional(group.name.type) : std::nullopt,
             .facts = {{.form = Form::Group, .main_blocks = {{group.name, blocks}}}}});
    }
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
}

/// Each root gets a node of its own, above its first blocks. Lost blocks hang from a pseudo-root.
std::vector<HolderNode> holder_tree(const Look& look) {
    std::vector<HolderNode> nodes;
    std::vector<std::uint32_t> node_of;
    std::map<std::string, std::uint32_t> roots;
    for (const census::Holder& holder : look.result.holders) {
        std::uint32_t parent = 0;
        if (holder.parent) {
            parent = node_of[*holder.parent];
        } else {
            const std::string& name = holder.root ? holder.root->name : "[unreachable]";
            const auto [entry, is_new] = roots.try_emplace(name, nodes.size());
            if (is_new) nodes.push_back({.name = name});
            parent = entry->second;
        }
        const bool is_only_root = !holder.parent && holder.name.by == By::Nothing;
        node_of.push_back(is_only_root ? parent : nodes.size());
        if (!is_only_root) nodes.push_back({.parent = parent, .name = holder.name.label()});
        nodes[node_of.back()].blocks += holder.own.blocks;
        nodes[node_of.back()].bytes += holder.own.bytes;
    }
    return nodes;
}

Census totals_of(const Look& look) {
    const census::Result& result = look.result;
    Census totals{.caveats = result.caveats, .seconds = static_cast<double>(look.elapsed_ms) / 1000};
    for (const census::Heap& heap : result.heaps) {
        totals.allocator += (totals.heaps.empty() ? "" : "+") + heap.allocator;
        totals.used_blocks += heap.used.blocks;
        totals.used_bytes += heap.used.bytes;
        totals.free_resident_bytes += heap.free_resident_bytes();
        totals.releasable_bytes += heap.releasable_bytes;
        totals.heaps.push_back({heap.allocator, heap.arenas, heap.used.blocks, heap.used.bytes, heap.cached_bytes,
                                heap.pinned_bytes, heap.releasable_bytes, heap.unreadable_bytes});
    }
    if (result.unreachable) {
        totals.unreachable_blocks = result.unreachable->blocks;
        totals.unreachable_bytes = result.unreachable->bytes;
    }
    for (const census::Group& group : result.groups) {
        totals.groups.push_back({group.name.label(), group.amount.blocks, group.amount.bytes});
    }
    if (result.is_of_sample) totals.sampled = true;
    totals.holders = holder_tree(look);
    return totals;
}

std::vector<MemoryPart> parts_of(const census::Result& result) {
    const census::ResidentParts& resident = result.resident;
    const Bytes lost = std::min(result.unreachable.value_or(census::Amount()).bytes, resident.in_use);
    std::vector<MemoryPart> parts{{MemoryKind::Held, resident.in_use - lost},
                                  {MemoryKind::Unreachable, lost},
                                  {MemoryKind::Allocator, resident.free},
                                  {MemoryKind::Mapping, resident.mappings + resident.unreadable_heap},
                                  {MemoryKind::ThreadStacks, resident.stacks},
                                  {MemoryKind::Runtime, resident.runtime},
                                  {MemoryKind::Shared, resident.shared},
                                  {MemoryKind::Files, resident.files}};
    std::erase_if(parts, [](const MemoryPart& part) { return part.bytes == 0; });
    std::ranges::stable_sort(parts, std::greater(), &MemoryPart::bytes);
    return parts;
}

}  // namespace

Process describe(const Look& look, GroupFindings groups) {
    const Identity& subject = look.subject;
    const census::Result& result = look.result;
    Process process{.pid = subject.pid,
                    .parent_pid = subject.parent,
                    .comm = subject.comm,
                    .cmdline = subject.cmdline,
                    .state = subject.is_core ? ProcessState::Exited : ProcessState::Running,
                    .started = WallTime(std::chrono::milliseconds(subject.started_ms)),
                    .max_rss_bytes = subject.max_rss_bytes,
                    .rss_parts = subject.rss,
                    .resident_by_kind = parts_of(result)};
    if (subject.rss) process.rss_bytes = subject.rss->total();
    for (const census::Finding& found : result.findings) process.findings.push_back(describe_finding(result, found));
    if (result.depth != census::Depth::Graph && groups == GroupFindings::WithoutGraph)
        add_group_findings(process.findings, result);
    if (result.heaps.empty() && result.unread_allocators.empty() && !subject.is_cut_short) {
        process.notes.emplace_back(
            "It has no heap of an allocator that heaptap can read, so only its mappings are shown.");
    }
    if (result.pages.hugetlb_bytes > 0) {
        process.notes.push_back(
            fmt::format("{} is in reserved huge pages (hugetlb), which the kernel's RSS leaves out.",
                        format_bytes(static_cast<double>(result.pages.hugetlb_bytes))));
    }
    if (subject.swapped_bytes > 0) {
        process.notes.push_back(fmt::format("{} is swapped out, and was left there unread.",
                                            format_bytes(static_cast<double>(*subject.swapped_bytes))));
    }
    if (result.heaps.empty()) {
        process.notes.insert(process.notes.end(), result.caveats.begin(), result.caveats.end());
    } else {
        process.census = totals_of(look);
    }
    return process;
}

}  // namespace heaptap::looks
