#pragma once

#include <algorithm>

#include "base/error.h"
#include "files.h"
#include "probes/probe_plan.h"

namespace heaptap::test {

inline ProbePlan only_plan(const ElfFile& file, ReturnProbes return_probes = ReturnProbes::Allowed) {
    const std::vector<ProbePlan> plans = plan_probes(file, return_probes);
    if (plans.size() != 1) throw Error("{} has {} plans", file.path(), plans.size());
    return plans[0];
}

/// The probe at the entry named `symbol`, or null.
inline const Probe* find_entry(const ProbePlan& plan, std::string_view symbol) {
    const auto found = std::find_if(plan.probes.begin(), plan.probes.end(), [&](const Probe& probe) {
        return probe.symbol == symbol && probe.operation != Operation::Exit;
    });
    return found == plan.probes.end() ? nullptr : &*found;
}

inline Probe entry_of(const ProbePlan& plan, std::string_view symbol) {
    const Probe* probe = find_entry(plan, symbol);
    if (probe == nullptr) throw Error("{} has no probe for {}", plan.allocator, symbol);
    return *probe;
}

inline std::vector<std::uint64_t> exits_of(const ProbePlan& plan) {
    std::vector<std::uint64_t> offsets;
    for (const Probe& probe : plan.probes) {
        if (probe.operation == Operation::Exit) offsets.push_back(probe.file_offset);
    }
    std::sort(offsets.begin(), offsets.end());
    return offsets;
}

}  // namespace heaptap::test
