#pragma once

#include "explain/kernel_uses.h"

namespace heaptap {

/// Gives the growing findings of memory outside RSS their stacks, from the process's own samples of the kernel's pages.
void name_outside_findings(Snapshot& snapshot, CallerIndex& callers);

/// `members` are the processes that the account is charged for. Splits the processes' part by their kinds of memory,
/// and makes findings of what the other parts hold beyond the processes' findings: closed tmpfs files, page cache,
/// slabs. Each goes to the process that is seen to cause it, or else to the largest.
void add_account_findings(const Snapshot& snapshot, CallerIndex& callers, Account& account,
                          const std::vector<Process*>& members);

}  // namespace heaptap
