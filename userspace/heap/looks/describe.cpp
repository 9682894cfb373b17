// Turns a look into the words and figures of a snapshot.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "heap/looks/look.h"
#include "heap/looks/runtime_wording.h"

namespace heaptap::looks {
namespace {

using census::Kind;

constexpr std::size_t kGroupsInFinding = 5;
constexpr std::size_t kSharesInEvidence = 3;

std::string amount(Bytes bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string several(std::uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

MemoryKind kind_of(Kind kind) {
    constexpr std::array kKinds{MemoryKind::Unreachable, MemoryKind::Held,         MemoryKind::Allocator,
                                MemoryKind::Mapping,     MemoryKind::ThreadStacks, MemoryKind::Runtime,
                                MemoryKind::Shared,      MemoryKind::Files,        MemoryKind::Kernel};
    return kKinds.at(raw(kind));
}

/// `250,000 shop::Order`, `12 x 208-byte blocks` or `1 block of 64.0 KiB to 80.0 KiB`
std::string blocks_text(std::uint64_t count, const std::string& label, bool is_type) {
    constexpr std::string_view kBlocks = "blocks";
    if (!is_type && label.starts_with(kBlocks)) return several(count, "block") + label.substr(kBlocks.size());
    return fmt::format("{}{} {}", format_count(count), is_type ? "" : " x", label);
}

/// The blocks that make up most of the bytes, after the container's elements if their type is known.
std::string main_blocks(const census::Finding& found, std::span<const BlockGroup> groups) {
    std::string all = several(found.count, "block");
    if (found.type_count == 0) return all;
    const auto is_elements = [&](const BlockGroup& group) {
        return found.is_type_known ? found.type == group.label : found.type.starts_with(group.label);
    };
    const auto own = std::ranges::find_if(groups, is_elements);
    const std::uint64_t count = own == groups.end() ? found.type_count : own->blocks;
    std::string elements = blocks_text(count, found.type, found.is_type_known);
    const bool has_majority = !groups.empty() && 2 * groups.front().bytes > found.bytes;
    if (groups.empty() || (has_majority && own == groups.begin())) return elements;
    if (!has_majority && !found.is_type_known) return all + " of several sizes";
    if (!has_majority) return fmt::format("{}, with {}", elements, several(found.count - count, "other block"));
    const BlockGroup& most = groups.front();
    const bool is_size = most.label.starts_with("blocks") || most.label.ends_with("-byte blocks");
    const std::string bulk = blocks_text(most.blocks, most.label, !is_size);
    return found.is_type_known ? fmt::format("{}, with {}", elements, bulk) : bulk;
}

std::string kernel_summary(const census::Finding& found, const std::string& size) {
    if (found.type == uses::kPipes) return fmt::format("{} lies unread in {}", size, several(found.count, "pipe"));
    if (found.type == uses::kSockets) return fmt::format("{} is queued in {}", size, several(found.count, "socket"));
    if (found.type == uses::kDescriptors)
        return fmt::format("The kernel keeps about {} for {}", size, several(found.count, "open descriptor"));
    return fmt::format("{} is in the kernel's {}", size, found.type);
}

std::string summary_of(const census::Finding& found, const std::string& root, std::span<const BlockGroup> groups) {
    const std::string size = amount(found.bytes);
    const bool is_rest = found.key == census::key_of_others(found.kind);
    const std::string blocks = main_blocks(found, groups);
    switch (found.kind) {
        case Kind::Unreachable:
            return fmt::format("{} is lost{}: {}", size, is_rest ? " in smaller groups" : "", blocks);
        case Kind::Held:
            if (found.hidden != census::Hidden::Nothing)
                return fmt::format("{} may be held by {}, or lost: {}", size, hiding_place(found.hidden), blocks);
            if (root.empty()) return fmt::format("Various roots hold {}: {}", size, blocks);
            return fmt::format("{} holds {}: {}", root, size, blocks);
        case Kind::Allocator:
            return fmt::format("{} keeps {} that the program has freed", found.type, size);
        case Kind::Mapping:
            if (found.type.starts_with(census::kUnreadableHeap))
                return fmt::format("{} is in the {}", size, found.type);
            return fmt::format("{} is in {} outside the allocator{}{}", size, several(found.count, "mapping"),
                               found.type.empty() ? "" : ": ", found.type);
        case Kind::ThreadStacks:
            if (found.type_count == 0)
                return fmt::format("{} is in the stacks of {}", size, several(found.count, "thread"));
            return fmt::format("{} is in the stacks of {}, {} of which have ended", size,
                               several(found.count, "thread"), format_count(found.type_count));
        case Kind::Runtime:
            if (const RuntimeWording* wording = runtime_wording(found))
                return fmt::format("{} is in {}", size, wording->place);
            if (found.type_count == 0) return fmt::format("{} is in a runtime's heap: {}", size, found.type);
            return fmt::format("{} holds {}: {}", root.empty() ? "The runtime" : root, size, blocks);
        case Kind::Shared:
            return fmt::format("{} is shared memory: {}{}", size, found.type,
                               found.count > 1 ? fmt::format(", in {}", several(found.count, "piece")) : "");
        case Kind::Kernel:
            return kernel_summary(found, size);
        case Kind::Files:
            break;
    }
    return fmt::format("{} is mapped from {}", size, found.type.empty() ? "files" : found.type);
}

std::vector<BlockGroup> groups_of(const census::Result& result, census::Key finding) {
    std::map<std::string_view, census::Amount> sums;
    for (const census::Holder& holder : result.holders) {
        if (holder.finding != finding) continue;
        census::Amount rest = holder.own;
        if (const census::Amount& most = holder.of_main_class; 2 * most.bytes > rest.bytes) {
            sums[holder.main_class] += most;
            rest = {rest.blocks - most.blocks, rest.bytes - most.bytes};
        }
        if (rest.blocks > 0) sums[holder.label] += rest;
    }
    std::vector<BlockGroup> groups;
    groups.reserve(sums.size());
    for (const auto& [label, sum] : sums) groups.push_back({std::string(label), sum.blocks, sum.bytes});
    std::ranges::stable_sort(groups, std::greater(), &BlockGroup::bytes);
    groups.resize(std::min(groups.size(), kGroupsInFinding));
    return groups;
}

void explain_free_memory(Finding& finding, const census::Result& result, std::size_t index) {
    const census::Heap& heap = result.heaps[index];
    finding.evidence.push_back(fmt::format("{} could be returned; {} lies between blocks in use; {} is in caches.",
                                           amount(heap.releasable_bytes), amount(heap.pinned_bytes),
                                           amount(heap.cached_bytes)));
    const auto matters = [&](Bytes bytes) { return bytes > finding.bytes / 10; };
    if (heap.arenas > 1 && !heap.free_by_arena.empty()) {
        finding.evidence.push_back(fmt::format("There are {}; the fullest keeps {}.", several(heap.arenas, "arena"),
                                               amount(heap.free_by_arena[0].resident_bytes)));
    }
    std::vector<std::string> parts;
    for (const census::FreeShare& share : heap.free_by_size_class) {
        if (share.id == 0 || !matters(share.resident_bytes) || parts.size() == kSharesInEvidence) continue;
        parts.push_back(fmt::format("{} for {}-byte blocks", amount(share.resident_bytes), format_count(share.id)));
    }
    if (!parts.empty()) finding.evidence.push_back(fmt::format("It has set aside {}.", fmt::join(parts, ", ")));

    std::vector<census::Group> pinning;
    std::ranges::copy_if(result.groups, std::back_inserter(pinning), [&](const census::Group& group) {
        return group.heap == index && matters(group.pinned_bytes);
    });
    std::ranges::stable_sort(pinning, std::greater(), &census::Group::pinned_bytes);
    pinning.resize(std::min(pinning.size(), kSharesInEvidence));
    for (const census::Group& group : pinning) {
        finding.evidence.push_back(fmt::format("{} x {}, {} in all, keep {} resident.",
                                               format_count(group.amount.blocks), group.label,
                                               amount(group.amount.bytes), amount(group.pinned_bytes)));
    }
    finding.advice = heap.advice;
    if (heap.pinned_bytes > finding.bytes / 2 && heap.pinned_bytes > heap.used.bytes) {
        finding.advice.emplace_back(
            "No call or setting returns what lies between blocks in use. That takes a restart, or defragmenting if the "
            "program can move its blocks.");
    }
}

void explain_charge(Finding& finding, const census::Finding& found) {
    const census::Charge& charge = found.charge;
    const auto add = [&](Bytes bytes, std::string_view what) {
        if (bytes > found.bytes / 10) finding.evidence.push_back(fmt::format("{} of it {}.", amount(bytes), what));
    };
    add(charge.lazy_bytes,
        "was given back with MADV_FREE: it counts in RSS until the kernel needs it, and is no growth");
    add(charge.swapped_bytes, "is swapped out");
    add(charge.hugetlb_bytes, "is in reserved huge pages (hugetlb)");
    if (found.is_blocks() && charge.bytes != 0)
        add(found.bytes - std::min(found.bytes, charge.bytes), "has never been touched, and takes no memory yet");
}

void add_other_roots(Finding& finding, const census::Finding& found, const std::string& root) {
    std::vector<std::string>& names = finding.also_held_by;
    for (const census::OtherRoot& other : found.other_roots) {
        if (other.name != root && std::ranges::count(names, other.name) == 0) names.push_back(other.name);
    }
    if (!names.empty()) {
        finding.evidence.push_back(fmt::format("It is also reached from {}.", fmt::join(names, "; ")));
    } else if (found.kind == Kind::Held && !root.empty() && found.retained_bytes < found.bytes / 10 * 9) {
        finding.evidence.push_back(
            fmt::format("Other roots also reach {} of it.", amount(found.bytes - found.retained_bytes)));
    }
}

Finding describe_finding(const census::Result& result, const census::Finding& found, const std::string& root) {
    Finding finding{.kind = kind_of(found.kind), .bytes = found.bytes};
    if (found.is_blocks()) {
        finding.blocks = found.count;
        if (found.is_type_known) finding.type = found.type;
        finding.groups = groups_of(result, found.key);
    } else if (!found.type.empty()) {
        finding.place = found.type;
        if (const RuntimeWording* wording = runtime_wording(found)) {
            finding.type = found.type;
            finding.advice = {std::string(wording->advice)};
        }
    }
    finding.summary = summary_of(found, root, finding.groups);
    if (!root.empty()) {
        finding.held_by = {root};
        if (!found.path.empty())
            finding.held_by->insert(finding.held_by->end(), found.path.begin(), found.path.end() - 1);
    }
    add_other_roots(finding, found, root);
    if (found.is_doubtful && found.kind == Kind::Unreachable) {
        finding.evidence.emplace_back("A running thread may still hold it in a register; a second census will tell.");
    } else if (found.is_doubtful) {
        finding.evidence.emplace_back("All of it hangs from one word that may be stale, so it may be lost.");
    }
    explain_charge(finding, found);
    constexpr Bytes kCachedStackBytes = 40 << 20;  // glibc keeps up to so much of joined threads' stacks for new ones
    if (found.kind == Kind::ThreadStacks && found.type_count > found.count / 2 && found.bytes > kCachedStackBytes) {
        finding.advice.emplace_back("Join or detach each thread. Until then its stack stays.");
    }
    const auto heap = std::ranges::find(result.heaps, found.type, &census::Heap::allocator);
    if (found.kind == Kind::Allocator && heap != result.heaps.end()) {
        explain_free_memory(finding, result, heap - result.heaps.begin());
    }
    return finding;
}

/// Without the pointer graph, all that can be said of blocks is what they are.
void add_group_findings(std::vector<Finding>& findings, const census::Result& result) {
    for (const census::Group& group :
         std::span(result.groups).first(std::min(result.groups.size(), census::kMaxFindings))) {
        const auto [blocks, bytes] = group.amount;
        findings.push_back(
            {.kind = result.heaps[group.heap].belongs_to_runtime ? MemoryKind::Runtime : MemoryKind::Held,
             .bytes = bytes,
             .blocks = blocks,
             .type = group.type.empty() ? std::nullopt : std::optional(group.type),
             .summary = fmt::format("{} is allocated: {}", amount(bytes),
                                    blocks_text(blocks, group.label, !group.type.empty()))});
    }
    std::ranges::stable_sort(findings, std::greater(), &Finding::bytes);
}

/// A root is a node of its own, above its first blocks. Lost blocks hang from one that stands for no root.
std::vector<HolderNode> holder_tree(const Look& look) {
    std::vector<HolderNode> nodes;
    std::vector<std::uint32_t> node_of;
    std::map<std::string, std::uint32_t> roots;
    for (const census::Holder& holder : look.result.holders) {
        std::uint32_t parent = 0;
        if (holder.parent) {
            parent = node_of[*holder.parent];
        } else {
            const std::string& name = holder.root ? look.holder_roots[node_of.size()] : "[unreachable]";
            const auto [entry, is_new] = roots.try_emplace(name, nodes.size());
            if (is_new) nodes.push_back({.name = name});
            parent = entry->second;
        }
        const bool is_only_root = !holder.parent && holder.label.empty();
        node_of.push_back(is_only_root ? parent : nodes.size());
        if (!is_only_root) nodes.push_back({.parent = parent, .name = holder.label});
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
        totals.groups.push_back({group.label, group.amount.blocks, group.amount.bytes});
    }
    totals.holders = holder_tree(look);
    return totals;
}

/// Moves the blocks whose types DWARF declares out of the groups of their sizes. Keys then mean nothing.
Look with_declared_types(Look look) {
    census::Result& result = look.result;
    for (census::Finding& finding : result.findings) {
        std::optional<std::uint32_t> index = finding.holder;
        for (auto step = finding.path.rbegin(); index && step != finding.path.rend(); ++step) {
            const census::Holder& holder = result.holders[*index];
            if (holder.label != *step) break;
            if (const std::string& type = look.holder_types[*index]; !type.empty()) {
                *step = type;
                if (index == finding.holder) std::tie(finding.type, finding.is_type_known) = std::pair(type, true);
            }
            index = holder.parent;
        }
    }
    for (std::size_t index = 0; index < result.holders.size(); index++) {
        census::Holder& holder = result.holders[index];
        const std::string& type = look.holder_types[index];
        if (type.empty()) continue;
        holder.of_main_class = {};
        const auto sized = std::ranges::find(result.groups, std::exchange(holder.label, type), &census::Group::label);
        if (sized == result.groups.end()) continue;
        const census::Amount moved{std::min(holder.own.blocks, sized->amount.blocks),
                                   std::min(holder.own.bytes, sized->amount.bytes)};
        census::Group group{.heap = sized->heap, .type = type, .label = type};
        sized->amount = {sized->amount.blocks - moved.blocks, sized->amount.bytes - moved.bytes};
        const Bytes pinned = sized->amount.bytes < moved.bytes / 10 ? std::exchange(sized->pinned_bytes, 0) : 0;
        auto typed = std::ranges::find(result.groups, type, &census::Group::label);
        if (typed == result.groups.end()) typed = result.groups.insert(typed, std::move(group));
        typed->amount += moved;
        typed->pinned_bytes += pinned;
    }
    std::erase_if(result.groups, [](const census::Group& group) { return group.amount.bytes == 0; });
    std::ranges::stable_sort(result.groups, std::greater(),
                             [](const census::Group& group) { return group.amount.bytes; });
    return look;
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

Process describe(const Look& taken, GroupFindings groups) {
    const Look look = with_declared_types(taken);
    const Subject& subject = look.subject;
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
    for (std::size_t index = 0; index < result.findings.size(); index++) {
        process.findings.push_back(describe_finding(result, result.findings[index], look.finding_roots[index]));
    }
    if (result.depth != census::Depth::Graph && groups == GroupFindings::WithoutGraph)
        add_group_findings(process.findings, result);
    if (result.heaps.empty() && result.unread_allocators.empty() && !subject.is_cut_short) {
        process.notes.emplace_back(
            "It has no heap of an allocator that heaptap can read, so only its mappings are shown.");
    }
    if (result.pages.hugetlb_bytes > 0) {
        process.notes.push_back(
            fmt::format("{} is in reserved huge pages (hugetlb), which the kernel's RSS leaves out.",
                        amount(result.pages.hugetlb_bytes)));
    }
    if (subject.swapped_bytes > 0) {
        process.notes.push_back(
            fmt::format("{} is swapped out, and was left there unread.", amount(*subject.swapped_bytes)));
    }
    if (result.heaps.empty()) {
        process.notes.insert(process.notes.end(), result.caveats.begin(), result.caveats.end());
    } else {
        process.census = totals_of(look);
    }
    return process;
}

}  // namespace heaptap::looks
