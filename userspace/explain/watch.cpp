#include "explain/watch.h"

namespace heaptap {

Watch::Watch(const std::vector<Pid>& pids, const LookLimits& limits) {
    for (const Pid pid : pids) watched_.push_back({.pid = pid});
    looker_.emplace(static_cast<LookClient&>(*this), limits);
}

bool Watch::has_subjects() { return !look_wishes().empty(); }

std::vector<LookWish> Watch::look_wishes() {
    const std::scoped_lock lock(mutex_);
    std::vector<LookWish> wishes;
    for (std::uint32_t id = 0; id < watched_.size(); id++) {
        if (!watched_[id].failed) wishes.push_back({.id = id, .pid = watched_[id].pid, .wants_graph = true});
    }
    return wishes;
}

void Watch::take_sighting(std::uint32_t id, const Sighting& sighting) {
    const std::scoped_lock lock(mutex_);
    watched_[id].recorder.add(sighting);
}

void Watch::take_failure(std::uint32_t id, const std::string& reason, bool for_good) {
    const std::scoped_lock lock(mutex_);
    watched_[id].failed = for_good;
    watched_[id].recorder.note_failure(reason);
}

std::vector<Process> Watch::processes() {
    const std::scoped_lock lock(mutex_);
    std::vector<Process> processes;
    for (const Watched& each : watched_)
        each.recorder.describe(processes.emplace_back(each.recorder.subject().value_or(Process{.pid = each.pid})), {});
    return processes;
}

}  // namespace heaptap
