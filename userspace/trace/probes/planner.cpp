#include "trace/probes/planner.h"

namespace heaptap {
namespace {

Landmarks landmarks_of(const FoundAllocators& found) {
    Landmarks landmarks{.never_returning = {found.never_returning.begin(), found.never_returning.end()}};
    for (const AllocatorEntry& entry : found.entries) landmarks.entries.insert(entry.address);
    return landmarks;
}

bool is_unknown(const AllocatorEntry& entry) { return entry.allocator == &unknown_allocator(); }

bool returns_first_argument(std::string_view function) { return function == "memset" || function == "memcpy"; }

}  // namespace

void drop_operators_that_only_wrap(MachineCode& code, FoundAllocators& found) {
    const Landmarks landmarks = landmarks_of(found);
    // A nothrow form can return null without having called anything.
    const auto has_own_pool = [&](const AllocatorEntry& entry) {
        return entry.is_operator && entry.signature.may_throw && entry.symbol.find("nothrow") == std::string::npos &&
               !always_passes_through(code, entry.address, landmarks) && !explore(code, entry.address).returns.empty();
    };
    if (!found.has_lone_operators || std::ranges::any_of(found.entries, has_own_pool)) return;
    std::erase_if(found.entries, [](const AllocatorEntry& entry) { return entry.is_operator; });
}

Planner::Planner(MachineCode& code, const FoundAllocators& found) : code_(&code), landmarks_(landmarks_of(found)) {
    for (const AllocatorEntry& entry : found.entries) {
        if (entry.inlined_pointer || entry.cannot_be_probed) continue;
        signatures_.emplace(entry.address, entry.signature);
        const ControlFlow& flow = flows_.emplace(entry.address, explore(code, entry.address)).first->second;
        landings_.insert(flow.destinations.begin(), flow.destinations.end());
        landings_.insert(entry.address);
    }
}

void Planner::add(const AllocatorEntry& entry, ReturnProbes return_probes, ProbeSet& set) {
    if (is_seen_elsewhere(entry)) return;
    std::optional<std::vector<Probe>> added;
    if (kPrefersReturnInstructions) added = probes_for(entry, ReturnProbes::Forbidden);
    if (!added) added = probes_for(entry, return_probes);
    std::set<std::uint64_t>& offsets = offsets_[return_probes];
    if (added) std::erase_if(*added, [&](const Probe& probe) { return offsets.contains(probe.file_offset); });
    if (!added || set.probes.size() + added->size() > kMaxProbesInSet) return set.left_out.push_back(entry.symbol);
    for (Probe& probe : *added) {
        if (offsets.insert(probe.file_offset).second) set.probes.push_back(std::move(probe));
    }
}

bool Planner::is_seen_elsewhere(const AllocatorEntry& entry) {
    if (entry.inlined_pointer || entry.cannot_be_probed) return false;
    if (only_forwards(*code_, entry.address, signatures_)) return true;
    // An unknown `operator delete` may pass on a different address than its `operator new` returned.
    const bool may_wrap = entry.signature.may_throw || (entry.is_operator && !is_unknown(entry));
    return may_wrap && always_passes_through(*code_, entry.address, landmarks_);
}

std::optional<std::vector<Probe>> Planner::probes_for(const AllocatorEntry& entry, ReturnProbes return_probes) {
    const Instruction* first = code_->at(entry.address);
    if (first == nullptr || entry.cannot_be_probed) return std::nullopt;
    if (entry.inlined_pointer) {
        return std::vector{Probe{.symbol = entry.symbol,
                                 .file_offset = code_->file_offset(*first),
                                 .pointer = entry.inlined_pointer,
                                 .emulated = first->emulated}};
    }
    const Signature& signature = entry.signature;
    const ControlFlow& flow = flows_.at(entry.address);
    const bool has_result = signature.operation != Operation::Free;
    const bool return_probe =
        has_result && return_probes == ReturnProbes::Allowed && !signature.may_throw && !signature.computes_size();
    const bool needs_exits = has_result && !return_probe;
    // Undecodable bytes mean data among the code, and data that looks like a `ret` must not get a breakpoint.
    if (needs_exits && !(flow.decoded && flow.probeable)) return std::nullopt;

    std::vector<Probe> probes;
    // After a tail call into another file, no exit probe would end this call, and the callee's would count as nested.
    if (needs_exits && is_unknown(entry) && (flow.computed_jump || leaves_by_tail_call(flow))) {
        const bool only_wraps = !entry.is_operator && !flow.computed_jump;  // the callee's probes see every call
        return only_wraps ? std::optional(probes) : std::nullopt;
    }
    for (const Placement& site : find_sites(entry, return_probe)) {
        probes.push_back({.symbol = entry.symbol,
                          .file_offset = code_->file_offset(*site.instruction),
                          .operation = signature.operation,
                          .pointer = site.pointer,
                          .size = site.size,
                          .count = site.count,
                          .stack_growth = site.stack_growth,
                          .return_probe = return_probe,
                          .emulated = site.instruction->emulated,
                          .leaf = entry.leaf && !reaches_allocating_entry(flow)});
    }
    // Finding no size is fine if another entry does the allocating.
    if (probes.empty()) return reaches_allocating_entry(flow) ? std::optional(probes) : std::nullopt;
    if (needs_exits) add_exits(entry, probes);
    return probes;
}

std::vector<Placement> Planner::find_sites(const AllocatorEntry& entry, bool return_probe) {
    if (entry.signature.computes_size()) {
        return find_computed_sizes(*code_, entry.address, entry.allocator->max_small_bytes, landmarks_.entries);
    }
    const ControlFlow& flow = flows_.at(entry.address);
    if (flow.decoded && !flow.computed_jump) {
        const auto cheaper = find_emulated_site(*code_, entry.address, entry.signature, landings_);
        if (cheaper && (!return_probe || bears_return_probe(*cheaper, entry.address))) return {*cheaper};
    }
    return {placement_at_entry(*code_->at(entry.address), entry.signature)};
}

bool Planner::reaches_allocating_entry(const ControlFlow& flow) const {
    return std::any_of(signatures_.begin(), signatures_.end(), [&](const auto& other) {
        return other.second.operation != Operation::Free && flow.destinations.contains(other.first);
    });
}

bool Planner::leaves_by_tail_call(const ControlFlow& flow) {
    return std::ranges::any_of(flow.departures, [&](std::uint64_t address) {
        return !returns_first_argument(code_->imported_name(*code_->at(address)));
    });
}

void Planner::add_exits(const AllocatorEntry& entry, std::vector<Probe>& probes) {
    const auto add_exit = [&](std::uint64_t address, std::optional<Register> result) {
        const Instruction& instruction = *code_->at(address);
        probes.push_back({.symbol = entry.symbol,
                          .file_offset = code_->file_offset(instruction),
                          .operation = Operation::Exit,
                          .pointer = result,
                          .emulated = instruction.emulated});
    };
    const ControlFlow& flow = flows_.at(entry.address);
    for (const std::uint64_t address : flow.returns) add_exit(address, std::nullopt);
    // An entry may end in a tail call of memset or memcpy. A static program has no name for that call, so for a known
    // allocator's calloc it is assumed.
    const bool clears = entry.symbol.ends_with("calloc") && !is_unknown(entry);
    for (const std::uint64_t address : flow.departures) {
        const std::string_view name = code_->imported_name(*code_->at(address));
        if (clears || returns_first_argument(name)) add_exit(address, register_of(Argument::First));
    }
}

}  // namespace heaptap
