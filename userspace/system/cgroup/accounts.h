// The kernel's memory accounting for a cgroup (v1 or v2) and for the host.
#pragma once

#include "snapshot/snapshot.h"
#include "system/cgroup/memory_cgroup.h"

namespace heaptap {

/// `path` is as /proc/PID/cgroup prints it. Empty if it has no memory controller.
std::optional<Account> read_account(const std::string& path);
/// The account of the process's memory cgroup. Empty if that is the root.
std::optional<Account> read_account_of(Pid pid);
Account read_host_account();

/// Empty if the cgroup has been removed.
std::optional<Account> account_of(const MemoryCgroup& cgroup, Bytes machine_bytes);
Account host_account_from(std::string_view meminfo, std::string_view slabinfo);

}  // namespace heaptap
