#include "trace/probes/probe_plan.h"

#include "heap/allocators/allocator_entries.h"
#include "trace/probes/inlined_entries.h"
#include "trace/probes/planner.h"
#include "trace/probes/slow_path_plan.h"

namespace heaptap {
namespace {

ProbePlan& plan_for(const AllocatorEntry& entry, const FileContents& contents, std::vector<ProbePlan>& plans) {
    const Allocator& allocator = *entry.allocator;
    const auto found = std::ranges::find(plans, kind_of(allocator), &ProbePlan::kind);
    if (found != plans.end()) return *found;
    AllocatorBuild build = allocator.read_build != nullptr ? allocator.read_build(contents) : AllocatorBuild();
    build.prefix = entry.prefix;
    return plans.emplace_back(ProbePlan{kind_of(allocator), std::string(allocator.name), std::move(build)});
}

bool read_code_at_probes(const ElfFile& file, ProbeSet& set) {
    return std::ranges::all_of(set.probes, [&](Probe& probe) { return file.read_into(probe.file_offset, probe.code); });
}

std::vector<ProbePlan> plan_entries(const ElfFile& file, MachineCode& code, const FoundAllocators& found,
                                    const FileContents& contents) {
    Planner planner(code, found);
    std::vector<ProbePlan> plans;
    for (const AllocatorEntry& entry : found.entries) {
        ProbePlan& plan = plan_for(entry, contents, plans);
        planner.add(entry, ReturnProbes::Allowed, plan.with_return_probes);
        planner.add(entry, ReturnProbes::Forbidden, plan.without_return_probes);
    }
    std::erase_if(plans, [](const ProbePlan& plan) {
        return plan.with_return_probes.probes.empty() && plan.with_return_probes.left_out.empty();
    });
    plan_slow_paths(file, code, contents, found, plans);
    for (ProbePlan& plan : plans) {
        for (ProbeSet* set : {&plan.with_return_probes, &plan.without_return_probes, &plan.slow_path_with_return_probes,
                              &plan.slow_path_without_return_probes}) {
            if (!read_code_at_probes(file, *set)) return {};
        }
    }
    return plans;
}

// A debug file may come from a different user than the file, and a breakpoint inside an instruction would corrupt it.
void drop_entries_inside_functions(const MachineCode& code, FoundAllocators& found) {
    std::erase_if(found.entries, [&](const AllocatorEntry& entry) {
        const AddressRange* function = code.function_at(entry.address);
        return function != nullptr && function->start != entry.address;
    });
}

std::vector<std::string> name_hidden_allocators(const FoundAllocators& found, const FileContents& contents) {
    std::vector<std::string> names;
    for (const Allocator* allocator : found.without_symbols) {
        // C and C++ call the exported malloc. Rust calls the allocator's own entries, which are not exported.
        const bool exports_malloc = std::ranges::count(found.entries, allocator, &AllocatorEntry::allocator) != 0;
        if (!exports_malloc || contents.holds_bytes("/rustc/")) names.emplace_back(allocator->name);
    }
    return names;
}

std::vector<std::string> read_settings(const FileContents& contents, const std::vector<ProbePlan>& plans) {
    std::vector<std::string> settings;
    for (const Allocator& allocator : known_allocators()) {
        if (allocator.read_setting == nullptr) continue;
        const bool holds_allocator = std::ranges::count(plans, kind_of(allocator), &ProbePlan::kind) != 0;
        if (auto setting = allocator.read_setting(contents, holds_allocator)) settings.push_back(std::move(*setting));
    }
    return settings;
}

}  // namespace

FilePlan plan_probes(const ElfFile& file, const ElfFile* debug_file) {
    const SymbolTable dynamic_symbols = SymbolTable::read_dynamic(file);
    SymbolTable full_symbols = SymbolTable::read_full(file);
    const bool uses_debug_file = full_symbols.size() == 0 && debug_file != nullptr;
    if (uses_debug_file) full_symbols = SymbolTable::read_full(*debug_file);
    const FileContents contents(file, dynamic_symbols, full_symbols);
    FoundAllocators found = find_allocators(dynamic_symbols, full_symbols, contents, file.is_go());

    FilePlan result;
    if (!found.entries.empty()) {
        MachineCode code(file, dynamic_symbols, full_symbols);
        if (uses_debug_file) drop_entries_inside_functions(code, found);
        drop_operators_that_only_wrap(code, found);
        add_inlined_entries(code, contents, found);
        result.plans = plan_entries(file, code, found, contents);
    }
    result.hidden_allocators = name_hidden_allocators(found, contents);
    result.settings = read_settings(contents, result.plans);
    return result;
}

}  // namespace heaptap
