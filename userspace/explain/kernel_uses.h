// Classifies kernel pages by the functions that allocated them, and matches their stacks to findings.
#pragma once

#include "callers/callers.h"

namespace heaptap {

/// Refines the `use` of each kernel site, and drops the sites that turn out to be the process's own pages.
void classify_kernel_sites(Snapshot& snapshot);

/// Whether the site allocates page cache metadata: buffer heads or index nodes.
bool is_page_cache_upkeep(const Snapshot& snapshot, const PageSite& site);

/// The kernel sites of a process that could have caused a finding's memory.
struct KernelCause {
    const PageSite* heaviest = nullptr;
    Bytes bytes = 0;      // resident, over all such sites
    Bytes own_bytes = 0;  // the part from sites with the same caller as `heaviest`
};
KernelCause kernel_cause_in(const Snapshot& snapshot, CallerIndex& callers, const Process& process,
                            const Finding& finding);

/// Gives `finding` the stack of `cause.heaviest`, if its caller accounts for enough of `gain`.
void name_by_kernel_cause(const Snapshot& snapshot, const KernelCause& cause, double gain, Finding& finding);

}  // namespace heaptap
