// Sorts the probes of one file into the links that this kernel needs for them.
#pragma once

#include <span>
#include <vector>

#include "trace/kernel/link_keeper.h"
#include "trace/kernel/programs.h"

namespace heaptap {

/// Returns an errno, or 0. After a failure some links may remain, until the set is unlinked.
int link_probes(LinkKeeper& keeper, const Programs& programs, LinkSet set, Pid pid, int file,
                std::span<const ProbeSite> sites);

}  // namespace heaptap
