#include "probes/probe_plan.h"

#include "probes/allocator_entries.h"
#include "probes/control_flow.h"
#include "probes/probe_site.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxProbes = 255;

class Planner {
  public:
    Planner(MachineCode& code, const std::vector<AllocatorEntry>& entries, ReturnProbes return_probes)
        : code_(&code), return_probes_(return_probes) {
        for (const AllocatorEntry& entry : entries) {
            signatures_.emplace(entry.address, entry.signature);
            entry_addresses_.insert(entry.address);
            const ControlFlow& flow = flows_.emplace(entry.address, explore(code, entry.address)).first->second;
            landings_.insert(flow.destinations.begin(), flow.destinations.end());
            landings_.insert(entry.address);
        }
    }

    /// Adds all the probes that `entry` needs, or none.
    void add(const AllocatorEntry& entry, std::vector<Probe>& probes) {
        if (code_->at(entry.address) == nullptr || is_seen_elsewhere(entry)) return;
        std::vector<Probe> added{entry_probe(entry)};
        if (offsets_.contains(added[0].file_offset)) return;
        if (entry.signature.operation != Operation::Free && !added[0].return_probe) {
            // Undecodable bytes mean data among the code, where what looks like a `ret` must not be overwritten.
            if (!flows_.at(entry.address).decoded) return;
            add_exits(entry, added);
        }
        if (probes.size() + added.size() > kMaxProbes) return;
        for (Probe& probe : added) {
            if (offsets_.insert(probe.file_offset).second) probes.push_back(std::move(probe));
        }
    }

  private:
    bool is_seen_elsewhere(const AllocatorEntry& entry) {
        if (only_forwards(*code_, entry.address, signatures_)) return true;
        return (entry.is_operator || entry.signature.may_throw) &&
               always_passes_through(*code_, entry.address, entry_addresses_);
    }

    Probe entry_probe(const AllocatorEntry& entry) {
        const ControlFlow& flow = flows_.at(entry.address);
        const bool return_probe = return_probes_ == ReturnProbes::Allowed && !entry.signature.may_throw &&
                                  entry.signature.operation != Operation::Free;
        Placement site{code_->at(entry.address), entry.signature};
        if (flow.decoded && !flow.computed_jump) {
            const auto cheaper = find_emulated_site(*code_, entry.address, entry.signature, landings_);
            // A return probe overwrites the word at rsp, which is the return address only until the stack grows.
            if (cheaper && (cheaper->stack_growth == 0 || !return_probe)) site = *cheaper;
        }
        return {.symbol = entry.symbol,
                .file_offset = code_->file_offset(*site.instruction),
                .operation = entry.signature.operation,
                .pointer = site.signature.pointer,
                .size = site.signature.size,
                .count = site.signature.count,
                .stack_growth = site.stack_growth,
                .return_probe = return_probe,
                .emulated = site.instruction->emulated,
                .leaf = entry.leaf && !reaches_allocating_entry(flow)};
    }

    [[nodiscard]] bool reaches_allocating_entry(const ControlFlow& flow) const {
        return std::any_of(signatures_.begin(), signatures_.end(), [&](const auto& other) {
            return other.second.operation != Operation::Free && flow.destinations.contains(other.first);
        });
    }

    void add_exits(const AllocatorEntry& entry, std::vector<Probe>& probes) {
        const auto add_exit = [&](std::uint64_t address, std::optional<Register> result) {
            const Instruction& instruction = *code_->at(address);
            const std::uint64_t offset = code_->file_offset(instruction);
            if (offsets_.contains(offset)) return;
            probes.push_back({.symbol = entry.symbol,
                              .file_offset = offset,
                              .operation = Operation::Exit,
                              .pointer = result,
                              .emulated = instruction.emulated});
        };
        const ControlFlow& flow = flows_.at(entry.address);
        for (const std::uint64_t address : flow.returns) add_exit(address, std::nullopt);
        // calloc may end by jumping to memset, which the loader chooses and which returns its first argument.
        if (!entry.symbol.ends_with("calloc") || entry.allocator->kind == AllocatorKind::Other) return;
        for (const std::uint64_t address : flow.departures) add_exit(address, Register::Rdi);
    }

    MachineCode* code_;
    ReturnProbes return_probes_;
    std::map<std::uint64_t, Signature> signatures_;
    std::map<std::uint64_t, ControlFlow> flows_;
    AddressSet entry_addresses_;
    AddressSet landings_;
    std::set<std::uint64_t> offsets_;
};

}  // namespace

std::vector<ProbePlan> plan_probes(const ElfFile& file, ReturnProbes return_probes) {
    const SymbolTable dynamic_symbols = SymbolTable::read_dynamic(file);
    const SymbolTable full_symbols = SymbolTable::read_full(file);
    const std::vector<AllocatorEntry> entries = find_allocator_entries(dynamic_symbols, full_symbols, file.is_go());
    if (entries.empty()) return {};

    MachineCode code(file, dynamic_symbols, full_symbols);
    Planner planner(code, entries, return_probes);
    std::vector<ProbePlan> plans;
    for (const AllocatorEntry& entry : entries) {
        const Allocator& allocator = *entry.allocator;
        auto plan = std::find_if(plans.begin(), plans.end(),
                                 [&](const ProbePlan& candidate) { return candidate.allocator == allocator.name; });
        if (plan == plans.end()) plan = plans.insert(plan, {allocator.kind, std::string(allocator.name)});
        planner.add(entry, plan->probes);
    }
    std::erase_if(plans, [](const ProbePlan& plan) { return plan.probes.empty(); });
    for (ProbePlan& plan : plans) {
        for (Probe& probe : plan.probes) {
            if (!file.read_into(probe.file_offset, probe.code)) return {};
        }
    }
    if (file.changed()) plans.clear();
    return plans;
}

}  // namespace heaptap
