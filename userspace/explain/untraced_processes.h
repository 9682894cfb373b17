#pragma once

#include "snapshot/snapshot.h"
#include "system/cgroup/oom_kills.h"

namespace heaptap {

/// Describes processes from /proc when there is no tracer. Only `pids` is thread-safe.
class UntracedProcesses {
  public:
    UntracedProcesses(std::vector<Pid> pids, std::string why_no_stacks)
        : pids_(std::move(pids)), why_no_stacks_(std::move(why_no_stacks)) {}

    [[nodiscard]] const std::vector<Pid>& pids() const { return pids_; }
    /// Call it often, to tell OOM kills from other exits.
    void update() { oom_victims_.update(); }
    /// `snapshot.processes` must be a prefix of `pids`; the rest are added. `with_pss` takes their mmap locks.
    void describe(Snapshot& snapshot, bool with_pss);

  private:
    std::vector<Pid> pids_;
    std::string why_no_stacks_;
    OomVictims oom_victims_{pids_};
};

}  // namespace heaptap
