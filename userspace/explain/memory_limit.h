// The limit that a process's cgroups set on its memory.
#pragma once

#include "process/cgroups.h"
#include "snapshot/findings.h"

namespace heaptap {

/// Of the cgroups and their ancestors, in v1 or v2, the one with the least room left. The hierarchies are looked for
/// under each of `roots`. A limit of `machine_bytes` or more cannot be reached, and counts as none.
std::optional<MemoryLimit> tightest_memory_limit(const std::vector<CgroupMembership>& memberships,
                                                 const std::vector<std::string>& roots, Bytes machine_bytes);
std::optional<MemoryLimit> read_memory_limit(Pid pid);

}  // namespace heaptap
