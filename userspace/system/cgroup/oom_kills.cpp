#include "system/cgroup/oom_kills.h"

#include <algorithm>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

// A victim exits only once it is scheduled and out of any uninterruptible system call.
constexpr Duration kMaxTimeToDie = std::chrono::seconds(2);

bool has_let_go_of_memory(Pid pid) {
    const std::optional<ProcessStatus> status = read_status(pid);
    return !status || (!status->has_memory && status->threads <= 1);
}

}  // namespace

OomKillCounter::OomKillCounter(Pid member) {
    const std::vector<MemoryCgroup> cgroups = MemoryCgroup::holding(member);
    if (!cgroups.empty()) cgroup_ = cgroups.front();
    take();
}

std::uint64_t OomKillCounter::take() {
    const auto rise = [](std::uint64_t& last, std::uint64_t count) {
        const std::uint64_t before = std::exchange(last, std::max(last, count));
        return last - before;
    };
    const std::uint64_t on_machine = rise(on_machine_, read_number("/proc/vmstat", "oom_kill ").value_or(0));
    const std::optional<std::uint64_t> in_cgroup = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
    return in_cgroup ? rise(in_cgroup_, *in_cgroup) : on_machine;
}

OomVictims::OomVictims(const std::vector<Pid>& pids) {
    for (const Pid pid : pids) {
        const OomKillCounter counter(pid);
        running_.emplace_back(pid, &kills_.try_emplace(counter.cgroup_path(), Kills{counter}).first->second);
    }
}

void OomVictims::update() {
    // Check for exits before reading the counters, so that each victim's kill is already counted.
    std::vector<std::pair<Pid, Kills*>> ended;
    for (const auto& each : std::exchange(running_, {}))
        (has_let_go_of_memory(each.first) ? ended : running_).push_back(each);
    for (auto& [path, kills] : kills_) {
        if (now() - kills.latest > kMaxTimeToDie) kills.unclaimed = 0;
        const std::uint64_t more = kills.counter.take();
        kills.unclaimed += more;
        if (more > 0) kills.latest = now();
    }
    for (const auto& [pid, kills] : ended) {
        if (kills->unclaimed == 0) continue;
        kills->unclaimed--;
        victims_.push_back(pid);
    }
}

bool OomVictims::contains(Pid pid) const { return std::ranges::count(victims_, pid) > 0; }

}  // namespace heaptap
