// What the kernel's pages are for, by the functions that asked for them, and which findings their stacks explain.
#pragma once

#include "callers/callers.h"

namespace heaptap {

/// Refines the `use` of each of the kernel's sites, and drops those that turn out to be a process's own pages.
void classify_kernel_sites(Snapshot& snapshot);

/// Whether the page cache took them for its own records: buffer heads, and the nodes of its index.
bool is_page_cache_upkeep(const Snapshot& snapshot, const PageSite& site);

/// The live sites of a process that could have made a finding's memory.
struct KernelCause {
    const PageSite* heaviest = nullptr;
    Bytes bytes = 0;      // of all of them
    Bytes own_bytes = 0;  // of those that have its caller
};
KernelCause kernel_cause_in(const Snapshot& snapshot, CallerIndex& callers, const Process& process,
                            const Finding& finding);

/// Gives `finding` that stack, if it accounts for enough of `gain`.
void name_by_kernel_cause(const Snapshot& snapshot, const KernelCause& cause, double gain, Finding& finding);

}  // namespace heaptap
