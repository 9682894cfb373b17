#include "report/views/explanation.h"

#include <algorithm>
#include <map>

#include "callers/callers.h"
#include "callers/frame_names.h"

namespace heaptap {
namespace {

double rate_of(const Finding& finding) { return finding.growth_bytes_per_second.value_or(0); }

double unbounded_rate_of(const JointFinding& joint) { return joint.finding->ceiling_bytes ? 0 : joint.growth; }

std::vector<JointFinding> join_findings(const Snapshot& snapshot, const std::vector<const Process*>& processes) {
    using Text = std::optional<std::string>;
    using Likeness = std::tuple<MemoryKind, Text, Text, std::optional<std::vector<std::string>>, std::string>;
    std::map<std::pair<Likeness, int>, JointFinding> joined;
    for (const Process* process : processes) {
        std::map<Likeness, int> seen;  // never join two findings of one process
        for (const Finding& finding : process->findings) {
            const Frame* caller =
                is_common(finding.kind) || finding.held_by ? nullptr : caller_frame(snapshot, finding);
            const Likeness likeness{finding.kind, finding.type, finding.place, finding.held_by,
                                    caller != nullptr ? frame_name(*caller) : ""};
            JointFinding& joint = joined[{likeness, seen[likeness]++}];
            const auto rank = [](const Finding& each) { return std::pair(rate_of(each), each.bytes); };
            if (joint.processes++ == 0 || rank(finding) > rank(*joint.finding)) {
                joint.process = process;
                joint.finding = &finding;
            }
            joint.growth = is_common(finding.kind) ? rate_of(*joint.finding) : joint.growth + rate_of(finding);
        }
    }
    std::vector<JointFinding> findings;
    findings.reserve(joined.size());
    for (const auto& [likeness, joint] : joined) findings.push_back(joint);
    std::ranges::stable_sort(findings, std::greater(), [](const JointFinding& joint) {
        return std::tuple(unbounded_rate_of(joint), joint.growth, joint.finding->bytes);
    });
    return findings;
}

/// An unexamined process casts doubt on the verdict if it is running and its RSS is rising or unknown.
bool leaves_doubt(const Process& unexamined) {
    return unexamined.state == ProcessState::Running &&
           (unexamined.rss_growth_bytes_per_second > 0.0 || !unexamined.rss_bytes);
}

void decide(Explanation& explanation) {
    const auto settle = [&](GrowthVerdict verdict, const std::vector<const Process*>& among, auto is_decisive) {
        const auto found = std::ranges::find_if(among, is_decisive);
        if (explanation.decisive != nullptr || found == among.end()) return;
        explanation.verdict = verdict;
        explanation.decisive = *found;
    };
    const auto settle_by_verdict = [&](GrowthVerdict verdict) {
        settle(verdict, explanation.examined, [&](const Process* process) { return process->verdict == verdict; });
    };
    settle_by_verdict(GrowthVerdict::Growing);
    settle_by_verdict(GrowthVerdict::Undecided);
    settle(GrowthVerdict::Undecided, explanation.unexamined,
           [&](const Process* process) { return explanation.examined.empty() || leaves_doubt(*process); });
    settle_by_verdict(GrowthVerdict::Filling);
    settle_by_verdict(GrowthVerdict::Steady);

    const auto is_provisional = [](const Process* process) { return process->provisional == true; };
    const auto surely_grows = [](const Process* process) {
        return process->verdict == GrowthVerdict::Growing && process->provisional != true;
    };
    explanation.is_provisional = std::ranges::any_of(explanation.examined, is_provisional) &&
                                 std::ranges::none_of(explanation.examined, surely_grows);
}

void add_like_workers(Explanation& explanation) {
    if (explanation.verdict != GrowthVerdict::Growing) return;
    const Process& grower = *explanation.decisive;
    for (const Process* other : explanation.unexamined) {
        if (other->state != ProcessState::Running || other->comm != grower.comm ||
            other->rss_growth_bytes_per_second.value_or(0) <= 0)
            continue;
        explanation.like_workers.push_back(other);
        explanation.growth_of_like_workers += *other->rss_growth_bytes_per_second;
    }
    explanation.growth += explanation.growth_of_like_workers;
    explanation.unbounded_growth += explanation.growth_of_like_workers;
}

}  // namespace

double growth_of_findings(const Process& process) {
    double growth = 0;
    for (const Finding& finding : process.findings) growth += rate_of(finding);
    return growth;
}

Explanation explanation_of(const Snapshot& snapshot, const std::vector<const Process*>& processes) {
    double longest = 0;
    for (const Process* process : processes) longest = std::max(longest, process->watched_seconds.value_or(0));
    Explanation explanation;
    for (const Process* process : processes) {
        // A child that lived for only part of the watch must not keep the verdict undecided.
        const bool was_brief = process->verdict == GrowthVerdict::Undecided && growth_of_findings(*process) == 0 &&
                               process->watched_seconds.value_or(0) < longest / 2;
        (process->verdict && !was_brief ? explanation.examined : explanation.unexamined).push_back(process);
    }
    std::ranges::stable_sort(explanation.examined, std::greater(), [](const Process* process) {
        return std::tuple(process->verdict == GrowthVerdict::Growing, growth_of_findings(*process), process->rss_bytes);
    });
    std::ranges::stable_sort(explanation.unexamined, std::greater(), [](const Process* process) {
        return std::tuple(leaves_doubt(*process), process->rss_growth_bytes_per_second.value_or(0), process->rss_bytes);
    });
    explanation.findings = join_findings(snapshot, explanation.examined);
    for (const JointFinding& joint : explanation.findings) {
        explanation.growth += joint.growth;
        explanation.unbounded_growth += unbounded_rate_of(joint);
    }
    decide(explanation);
    add_like_workers(explanation);
    return explanation;
}

Explanation explanation_of(const Snapshot& snapshot) {
    std::vector<const Process*> all;
    all.reserve(snapshot.processes.size());
    for (const Process& process : snapshot.processes) all.push_back(&process);
    return explanation_of(snapshot, all);
}

double growth_in_cgroup(const Snapshot& snapshot, const Explanation& explanation, const std::string& cgroup) {
    std::vector<const Process*> members = explanation.examined;
    std::erase_if(members,
                  [&](const Process* each) { return !each->memory_limit || each->memory_limit->cgroup != cgroup; });
    double growth = std::ranges::count(members, explanation.decisive) != 0 ? explanation.growth_of_like_workers : 0;
    for (const JointFinding& joint : join_findings(snapshot, members)) growth += unbounded_rate_of(joint);
    return growth;
}

}  // namespace heaptap
