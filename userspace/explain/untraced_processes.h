#pragma once

#include "snapshot/snapshot.h"
#include "system/cgroup/oom_kills.h"

namespace heaptap {

/// What /proc says of some processes, in the place of a tracer's table of images. For one thread, but for `pids`.
class UntracedProcesses {
  public:
    UntracedProcesses(std::vector<Pid> pids, std::string why_no_stacks)
        : pids_(std::move(pids)), why_no_stacks_(std::move(why_no_stacks)) {}

    [[nodiscard]] const std::vector<Pid>& pids() const { return pids_; }
    /// Call it often, to tell an OOM kill from another end.
    void update() { oom_victims_.update(); }
    /// The snapshot must hold the first of them, in order; it adds the rest. `with_pss` takes their mmap locks.
    void describe(Snapshot& snapshot, bool with_pss);

  private:
    std::vector<Pid> pids_;
    std::string why_no_stacks_;
    OomVictims oom_victims_{pids_};
};

}  // namespace heaptap
