// How much memory a process may still take: the limits of its cgroups, and the machine's own.
#pragma once

#include "snapshot/findings.h"
#include "system/cgroup/cgroups.h"

namespace heaptap {

/// Of the cgroups of `pid` and their ancestors, in v1 or v2, the limit with the least room left; `memory.high` is one.
/// The hierarchies are looked for under each of `roots`. A limit of `machine_bytes` or more counts as none.
std::optional<MemoryLimit> tightest_memory_limit(Pid pid, const std::vector<CgroupMembership>& memberships,
                                                 const std::vector<std::string>& roots, Bytes machine_bytes);
std::optional<MemoryLimit> read_memory_limit(Pid pid);

/// Where the files of its memory cgroup may be.
std::vector<std::string> memory_cgroup_folders(Pid pid);

/// The machine as a limit whose `cgroup` is empty: all of its memory, with what is not available as charged.
MemoryLimit machine_memory_from(std::string_view meminfo);
MemoryLimit read_machine_memory();

}  // namespace heaptap
