#pragma once

#include "explain/kernel_uses.h"

namespace heaptap {

/// Gives stacks to the growing findings of shared and kernel memory, from the process's samples of kernel pages.
void name_outside_findings(Snapshot& snapshot, CallerIndex& callers);

/// `members` are the processes charged to the account. Splits the account's `processes` part by kind of memory, and
/// adds findings for memory in the other parts that no process's finding covers: closed tmpfs files, page cache, slabs.
/// Each goes to the process whose kernel samples explain it best, or else to the largest.
void add_account_findings(const Snapshot& snapshot, CallerIndex& callers, Account& account,
                          const std::vector<Process*>& members);

}  // namespace heaptap
