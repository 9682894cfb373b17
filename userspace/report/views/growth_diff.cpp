#include "report/views/growth_diff.h"

#include <algorithm>

namespace heaptap {
namespace {

bool has_namesake(const Process& process, const std::vector<const Process*>& others) {
    return std::ranges::count(others, process.comm, &Process::comm) > 0;
}

/// Only `explain` gives a snapshot a verdict of its own, and all of its processes are then of one service.
std::vector<const Process*> members_of(const Snapshot& snapshot, const Snapshot& other, const ProcessFilter& filter) {
    std::vector<const Process*> members;
    std::vector<const Process*> running;
    for (const Process& process : snapshot.processes) {
        const bool belongs =
            snapshot.verdict || !other.verdict || std::ranges::count(other.processes, process.comm, &Process::comm) > 0;
        if (!filter.admits(process) || !belongs) continue;
        if (process.state == ProcessState::Running) running.push_back(&process);
        if (snapshot.verdict || process.verdict) members.push_back(&process);
    }
    // A daemon keeps the findings of ended processes. Ignore those that a running process of the same name replaced.
    if (!snapshot.verdict) {
        std::erase_if(members, [&](const Process* process) {
            return process->state != ProcessState::Running && has_namesake(*process, running);
        });
    }
    return members;
}

std::optional<double> sum_if_all_known(const std::vector<const Process*>& processes,
                                       std::optional<double> Process::*figure) {
    double sum = 0;
    for (const Process* process : processes) {
        const std::optional<double>& own = process->*figure;
        if (!own) return std::nullopt;
        sum += *own;
    }
    return sum;
}

GrowthSide side_of(const Snapshot& snapshot, const std::vector<const Process*>& members) {
    GrowthSide side{explanation_of(snapshot, members)};
    const std::vector<const Process*>& examined = side.explanation.examined;
    if (examined.empty()) return side;
    side.verdict = side.explanation.verdict;
    for (const Process* process : examined)
        side.watched_seconds = std::max(side.watched_seconds, process->watched_seconds);
    const bool lacks_rate = side.verdict == GrowthVerdict::Growing && side.explanation.growth <= 0;
    if (side.verdict == GrowthVerdict::Undecided || lacks_rate) return side;
    side.rate = side.explanation.growth;
    side.low = sum_if_all_known(examined, &Process::growth_low);
    side.high = sum_if_all_known(examined, &Process::growth_high);
    side.hidden = sum_if_all_known(examined, &Process::hidden_growth_bytes_per_second);
    return side;
}

bool is_in(const Process& process, const Snapshot& snapshot) {
    return process.image_id && std::ranges::any_of(snapshot.processes, [&](const Process& other) {
               return other.image_id == process.image_id && other.pid == process.pid &&
                      other.started == process.started && other.state == process.state;
           });
}

}  // namespace

std::optional<GrowthDiff> diff_growth(const Snapshot& before, const Snapshot& after, const ProcessFilter& filter) {
    GrowthDiff diff{
        {side_of(before, members_of(before, after, filter)), side_of(after, members_of(after, before, filter))}};
    if (!diff.sides[0].verdict && !diff.sides[1].verdict && !before.verdict && !after.verdict) return std::nullopt;
    const std::vector<const Process*>& earlier = diff.sides[0].explanation.examined;
    const std::vector<const Process*>& later = diff.sides[1].explanation.examined;
    std::ranges::copy_if(earlier, std::back_inserter(diff.left_out), [&](const Process* process) {
        return process->verdict == GrowthVerdict::Growing && !has_namesake(*process, later);
    });
    diff.is_one_watch = !before.verdict && !after.verdict &&
                        std::ranges::all_of(earlier, [&](const Process* each) { return is_in(*each, after); }) &&
                        std::ranges::all_of(later, [&](const Process* each) { return is_in(*each, before); });
    return diff;
}

}  // namespace heaptap
