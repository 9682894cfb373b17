// Experiments with uprobes on stand-ins for malloc and free in heaptap's own code.
#pragma once

#include "trace/kernel/link_keeper.h"
#include "trace/kernel/programs.h"

namespace heaptap {

/// The links that the experiments use.
constexpr LinkSet kSelfTestLinks{0};

/// Whether a return probe kills a process that has a seccomp filter, as it does on some kernels from 6.11 to 6.13.
/// Tests this on a forked child.
bool return_probes_kill_under_seccomp(LinkKeeper& keeper, const Programs& programs);

/// Places the probes that measure_trap_costs needs. They last as long as the keeper.
void probe_stand_ins(LinkKeeper& keeper, const Programs& programs, bool with_return_probe);
/// Takes about a millisecond.
TrapCosts measure_trap_costs(const Programs& programs);

}  // namespace heaptap
