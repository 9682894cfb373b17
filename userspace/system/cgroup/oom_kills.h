#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "system/cgroup/memory_cgroup.h"

namespace heaptap {

/// The OOM kills in the memory cgroup of a process; on the whole machine, if it has none or that is gone.
class OomKillCounter {
  public:
    explicit OomKillCounter(Pid member);

    /// Those since the last call, or since it was made.
    std::uint64_t take();
    /// Empty if it counts for the whole machine.
    [[nodiscard]] std::string cgroup_path() const { return cgroup_ ? cgroup_->path() : ""; }

  private:
    std::optional<MemoryCgroup> cgroup_;
    std::uint64_t in_cgroup_ = 0;
    std::uint64_t on_machine_ = 0;
};

/// Tells without BPF which processes the OOM killer ended: those that end just as their cgroup counts a kill.
class OomVictims {
  public:
    /// Of several that end together, the earlier ones in `pids` are taken for the victims.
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
