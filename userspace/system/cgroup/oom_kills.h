#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "system/cgroup/memory_cgroup.h"

namespace heaptap {

/// Counts the OOM kills in a process's memory cgroup, or on the whole machine if that cgroup is missing or gone.
class OomKillCounter {
  public:
    explicit OomKillCounter(Pid member);

    /// The kills since the last call, or since construction.
    std::uint64_t take();
    /// Empty if it counts for the whole machine.
    [[nodiscard]] std::string cgroup_path() const { return cgroup_ ? cgroup_->path() : ""; }

  private:
    std::optional<MemoryCgroup> cgroup_;
    std::uint64_t in_cgroup_ = 0;
    std::uint64_t on_machine_ = 0;
};

/// Detects OOM victims without BPF: a process is one if it exits just as its cgroup's kill count rises.
class OomVictims {
  public:
    /// If several exit together, those earlier in `pids` are taken to be the victims.
    explicit OomVictims(const std::vector<Pid>& pids);

    /// Call it several times a second.
    void update();
    [[nodiscard]] bool contains(Pid pid) const;

  private:
    struct Kills {
        OomKillCounter counter;
        std::uint64_t unclaimed = 0;
        Instant latest;
    };

    std::map<std::string, Kills> kills_;
    std::vector<std::pair<Pid, Kills*>> running_;
    std::vector<Pid> victims_;
};

}  // namespace heaptap
