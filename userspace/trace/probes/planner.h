// Chooses the instructions to probe. The kernel emulates `push`, direct jumps and `nop`, and single-steps any other
// instruction, which costs about four times as much. So a probe moves to the first emulated instruction of its entry,
// unless one of these comes first: an overwritten argument, a call, a jump target, or, for a return probe, a change of
// the stack pointer, after which the probe would overwrite a local variable.
//
// An exception cannot pass a return probe, and a new-handler may switch stacks. Entries that can do either get a probe
// on each `ret` instead, in the function and in all that it jumps to. Aliases share one probe, and an entry that only
// jumps to another with the same arguments gets none.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "heap/allocators/allocator_entries.h"
#include "trace/probes/control_flow.h"
#include "trace/probes/probe_plan.h"
#include "trace/probes/probe_site.h"

namespace heaptap {

/// Chooses the probes for the entries of one file.
class Planner {
  public:
    /// `code` must outlive this.
    Planner(MachineCode& code, const FoundAllocators& found);

    /// Adds all the probes that `entry` needs to `set`, or lists the entry in `set.left_out`. It may need none.
    void add(const AllocatorEntry& entry, ReturnProbes return_probes, ProbeSet& set);

  private:
    bool is_seen_elsewhere(const AllocatorEntry& entry);
    /// Empty if the entry cannot be probed.
    std::optional<std::vector<Probe>> probes_for(const AllocatorEntry& entry, ReturnProbes return_probes);
    std::vector<Placement> find_sites(const AllocatorEntry& entry, bool return_probe);
    bool leaves_by_tail_call(const ControlFlow& flow);
    void add_exits(const AllocatorEntry& entry, std::vector<Probe>& probes);
    [[nodiscard]] bool reaches_allocating_entry(const ControlFlow& flow) const;

    MachineCode* code_;
    std::map<std::uint64_t, Signature> signatures_;
    std::map<std::uint64_t, ControlFlow> flows_;
    Landmarks landmarks_;
    AddressSet landings_;
    std::map<ReturnProbes, std::set<std::uint64_t>> offsets_;  // those that have a probe, for any allocator
};

/// Drops the operators of a file that has no allocator, unless its `operator new` can return without calling one.
void drop_operators_that_only_wrap(MachineCode& code, FoundAllocators& found);

}  // namespace heaptap
