#include "trace/probes/slow_path_plan.h"

#include "trace/probes/decoded_call_graph.h"
#include "trace/probes/probe_site.h"

namespace heaptap {
namespace {

constexpr int kMaxInnerFrames = 4;  // between an entry and a slow path

/// The probes of one slow-path function, for one kind of set.
class SlowPathProbes {
  public:
    /// `taken` holds the file offsets that have a probe already.
    SlowPathProbes(MachineCode& code, const SlowPathFunction& function, const AddressSet& taken)
        : code_(&code), function_(&function), taken_(&taken), flow_(explore(code, function.address)) {}

    /// Empty if the function cannot be probed.
    std::vector<Probe> place(ReturnProbes return_probes) {
        const bool return_probe = return_probes == ReturnProbes::Allowed && !function_->signature.may_throw &&
                                  (!kPrefersReturnInstructions || !flow_.probeable);
        if (!flow_.decoded || (!return_probe && !flow_.probeable)) return {};
        const Placement site = find_site(return_probe);
        if (is_taken(*site.instruction)) return {};
        std::vector<Probe> probes{probe_at(site, Operation::Allocate)};
        probes[0].return_probe = return_probe;
        if (return_probe) return probes;
        for (const std::uint64_t address : flow_.returns) add_exit(address, std::nullopt, probes);
        for (const std::uint64_t address : flow_.departures) {
            if (code_->imported_name(*code_->at(address)) != "memset") continue;
            add_exit(address, register_of(Argument::First), probes);
        }
        return probes.size() > 1 ? probes : std::vector<Probe>();
    }

  private:
    [[nodiscard]] bool is_taken(const Instruction& instruction) const {
        return taken_->contains(code_->file_offset(instruction));
    }

    [[nodiscard]] Probe probe_at(const Placement& site, Operation operation) const {
        return {.symbol = std::string(function_->name),
                .file_offset = code_->file_offset(*site.instruction),
                .operation = operation,
                .pointer = site.pointer,
                .size = site.size,
                .stack_growth = site.stack_growth,
                .emulated = site.instruction->emulated};
    }

    // An indirect jump could land on any instruction, so a probe past the entry could fire twice in one call.
    Placement find_site(bool return_probe) {
        const auto cheaper = find_emulated_site(*code_, function_->address, function_->signature, flow_.destinations);
        if (cheaper && !flow_.computed_jump && (!return_probe || bears_return_probe(*cheaper, function_->address)))
            return *cheaper;
        return placement_at_entry(*code_->at(function_->address), function_->signature);
    }

    // An entry that jumps to this function may already have an exit probe at `address`. This probe then goes on the
    // instruction before, except where the kernel emulates `ret`: that would turn an emulated trap into a stepped one.
    void add_exit(std::uint64_t address, std::optional<Register> result, std::vector<Probe>& probes) {
        std::optional site = Placement{code_->at(address), result};
        if (kPrefersReturnInstructions) return probes.push_back(probe_at(*site, Operation::Exit));
        if (is_taken(*site->instruction)) site = step_back(*site);
        if (site && !is_taken(*site->instruction)) probes.push_back(probe_at(*site, Operation::Exit));
    }

    std::optional<Placement> step_back(const Placement& exit) {
        const AddressRange* function = code_->function_at(exit.instruction->address);
        if (function == nullptr) return std::nullopt;
        const std::vector<const Instruction*> body = instructions_in(*code_, *function);
        const auto before = std::ranges::find(body, exit.instruction->address, &Instruction::next);
        if (before == body.end() || (*before)->flow != Instruction::Flow::Next) return std::nullopt;
        const Instruction& instruction = **before;
        Placement site{&instruction, exit.pointer};
        if ((instruction.written & bit_of(exit.pointer.value_or(kResultRegister))) != 0) {
            if (!instruction.copy || instruction.copy->added != 0) return std::nullopt;
            site.pointer = instruction.copy->from;
        }
        if (instruction.stack == Instruction::Stack::Pop) {
            site.stack_growth = sizeof(std::uint64_t);
        } else if ((instruction.written & bit_of(kStackPointer)) != 0) {
            constexpr std::int64_t kMaxReleasedBytes = 2040;
            const std::int64_t released = -instruction.stack_growth.value_or(0);
            if (released <= 0 || released > kMaxReleasedBytes || released % 8 != 0) return std::nullopt;
            site.stack_growth = static_cast<std::uint32_t>(released);
        }
        return site;
    }

    MachineCode* code_;
    const SlowPathFunction* function_;
    const AddressSet* taken_;
    ControlFlow flow_;
};

/// The functions on the call paths from `entries` to `slow_paths`, both included. Paths through `frees` do not count.
AddressSet find_inner_functions(DecodedCallGraph& graph, const AddressSet& entries, const AddressSet& slow_paths,
                                const AddressSet& frees) {
    const auto calls_any = [&](std::uint64_t function, const AddressSet& callees) {
        return std::ranges::any_of(graph.callees_of(function), [&](auto callee) { return callees.contains(callee); });
    };
    AddressSet candidates;
    AddressSet inner = entries;
    for (const std::uint64_t entry : entries) {
        for (const std::uint64_t function : graph.reachable_from(entry, kMaxInnerFrames)) {
            if (!entries.contains(function) && !frees.contains(function)) candidates.insert(function);
        }
        // Only an entry's direct callees can be its helpers. A deeper function that calls an entry is not the
        // allocator's: it may be fopen, or the program's logging.
        for (const std::uint64_t helper : graph.callees_of(entry)) {
            if (!frees.contains(helper) && calls_any(helper, entries)) inner.insert(helper);
        }
    }
    AddressSet leading = slow_paths;
    for (int frames = 0; frames < kMaxInnerFrames; ++frames) {
        for (const std::uint64_t function : candidates) {
            if (calls_any(function, leading)) leading.insert(function);
        }
    }
    inner.merge(leading);
    return inner;
}

std::vector<AddressRange> ranges_in_file(MachineCode& code, const AddressSet& functions) {
    std::vector<AddressRange> ranges;
    for (const std::uint64_t address : functions) {
        const AddressRange* function = code.function_at(address);
        const Instruction* first = code.at(address);
        if (function == nullptr || first == nullptr || ranges.size() == kMaxInnerRanges) continue;
        const std::uint64_t start = code.file_offset(*first);
        if (ranges.empty() || ranges.back().end <= start) ranges.push_back({start, start + (function->end - address)});
    }
    return ranges;
}

AddressSet offsets_of_entry_probes(const std::vector<ProbePlan>& plans, ReturnProbes return_probes) {
    AddressSet offsets;
    for (const ProbePlan& plan : plans) {
        for (const Probe& probe : plan.choose(return_probes).probes) offsets.insert(probe.file_offset);
    }
    return offsets;
}

ProbeSet probe_slow_paths(MachineCode& code, const std::vector<SlowPathFunction>& functions, ReturnProbes return_probes,
                          AddressSet taken) {
    ProbeSet set;
    AddressSet own;
    for (const SlowPathFunction& function : functions) {
        std::vector<Probe> probes = SlowPathProbes(code, function, taken).place(return_probes);
        if (probes.empty() || set.probes.size() + probes.size() > kMaxProbesInSet) {
            set.left_out.emplace_back(function.name);
            continue;
        }
        for (Probe& probe : probes) {
            taken.insert(probe.file_offset);
            if (own.insert(probe.file_offset).second) set.probes.push_back(std::move(probe));
        }
    }
    return set;
}

}  // namespace

void plan_slow_paths(const ElfFile& file, MachineCode& code, const FileContents& contents, const FoundAllocators& found,
                     std::vector<ProbePlan>& plans) {
    AddressSet frees;  // glibc's free may allocate the thread's cache
    for (const AllocatorEntry& entry : found.entries) {
        if (entry.signature.operation == Operation::Free) frees.insert(entry.address);
    }
    for (ProbePlan& plan : plans) {
        const Allocator& allocator = allocator_of(plan.kind);
        if (allocator.find_slow_paths == nullptr) continue;
        std::vector<AllocatorEntry> entries = found.entries;
        std::erase_if(entries, [&](const AllocatorEntry& entry) {
            return entry.allocator != &allocator || frees.contains(entry.address) || entry.cannot_be_probed;
        });
        DecodedCallGraph graph(file, code, contents, entries);
        const std::vector<SlowPathFunction> functions = allocator.find_slow_paths(graph);
        if (functions.empty()) continue;
        const auto make_set = [&](ReturnProbes return_probes) {
            return probe_slow_paths(code, functions, return_probes, offsets_of_entry_probes(plans, return_probes));
        };
        plan.slow_path_with_return_probes = make_set(ReturnProbes::Allowed);
        plan.slow_path_without_return_probes = make_set(ReturnProbes::Forbidden);

        AddressSet probed;
        for (const AllocatorEntry& entry : entries) {
            if (std::ranges::count(plan.with_return_probes.probes, entry.symbol, &Probe::symbol) != 0) {
                probed.insert(entry.address);
            }
        }
        AddressSet slow_paths;
        for (const SlowPathFunction& function : functions) slow_paths.insert(function.address);
        plan.inner_code = ranges_in_file(code, find_inner_functions(graph, probed, slow_paths, frees));
    }
}

}  // namespace heaptap
