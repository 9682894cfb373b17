// One verdict and one list of findings for the processes of a service.
#pragma once

#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

/// Matching findings of several processes. Their sizes are not added up, since forks share pages.
struct JointFinding {
    const Process* process = nullptr;  // where it grows fastest, or else is largest
    const Finding* finding = nullptr;  // of that process
    std::size_t processes = 0;         // how many have it
    double growth = 0;                 // of all of them, in bytes a second; shared memory and files count once
};

/// Points into the snapshot.
struct Explanation {
    GrowthVerdict verdict = GrowthVerdict::Undecided;
    const Process* decisive = nullptr;  // decides the verdict; null only if there is no process
    double growth = 0;                  // the sum over `findings`
    double unbounded_growth = 0;        // the sum over findings without a ceiling
    /// Unexamined workers of a program that grows. Both sums above include the growth of their RSS.
    std::vector<const Process*> like_workers;
    double growth_of_like_workers = 0;
    bool is_provisional = true;              // a longer watch may well change the verdict
    std::vector<const Process*> examined;    // by growth, then by size
    std::vector<const Process*> unexamined;  // not looked at, or too briefly to count; by RSS growth, then by size
    std::vector<JointFinding> findings;      // by unbounded growth, then by any growth, then by size
};

Explanation explanation_of(const Snapshot& snapshot, const std::vector<const Process*>& processes);
/// Of all its processes.
Explanation explanation_of(const Snapshot& snapshot);

/// The sum over its findings, in bytes a second.
double growth_of_findings(const Process& process);
/// The growth of the examined processes in `cgroup`, without findings that have a ceiling.
double growth_in_cgroup(const Snapshot& snapshot, const Explanation& explanation, const std::string& cgroup);

}  // namespace heaptap
