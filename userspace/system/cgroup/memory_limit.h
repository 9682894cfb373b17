// How much memory a process may still take: the limits of its cgroups, and the machine's own.
#pragma once

#include "system/cgroup/memory_cgroup.h"

namespace heaptap {

/// The limit with the least room left; `memory.high` is one. A limit of `machine_bytes` or more counts as none.
std::optional<MemoryLimit> tightest_memory_limit(const std::vector<MemoryCgroup>& cgroups, Bytes machine_bytes);
/// The same, of the process's cgroup and its ancestors.
std::optional<MemoryLimit> read_memory_limit(Pid pid);

/// The machine as a limit with an empty `cgroup`: the limit is MemTotal, and all but MemAvailable is charged.
MemoryLimit machine_memory_from(std::string_view meminfo);
MemoryLimit read_machine_memory();

}  // namespace heaptap
