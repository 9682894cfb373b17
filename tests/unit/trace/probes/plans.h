#pragma once

#include <algorithm>

#include "base/error.h"
#include "support/binary/files.h"
#include "trace/probes/probe_plan.h"

namespace heaptap::test {

/// One of a plan's two sets of probes, with the rest of the plan.
struct ChosenPlan : ProbePlan, ProbeSet {};

inline ChosenPlan only_plan(const ElfFile& file, ReturnProbes return_probes = ReturnProbes::Allowed) {
    const std::vector<ProbePlan> plans = plan_probes(file).plans;
    if (plans.size() != 1) throw Error("{} has {} plans", file.path(), plans.size());
    return {plans[0], plans[0].choose(return_probes)};
}

/// The probe at the entry named `symbol`, or null.
inline const Probe* find_entry(const ChosenPlan& plan, std::string_view symbol) {
    const auto found = std::find_if(plan.probes.begin(), plan.probes.end(), [&](const Probe& probe) {
        return probe.symbol == symbol && probe.operation != Operation::Exit;
    });
    return found == plan.probes.end() ? nullptr : &*found;
}

inline Probe entry_of(const ChosenPlan& plan, std::string_view symbol) {
    const Probe* probe = find_entry(plan, symbol);
    if (probe == nullptr) throw Error("{} has no probe for {}", plan.allocator, symbol);
    return *probe;
}

inline std::vector<std::uint64_t> exits_of(const ChosenPlan& plan) {
    std::vector<std::uint64_t> offsets;
    for (const Probe& probe : plan.probes) {
        if (probe.operation == Operation::Exit) offsets.push_back(probe.file_offset);
    }
    std::sort(offsets.begin(), offsets.end());
    return offsets;
}

}  // namespace heaptap::test
