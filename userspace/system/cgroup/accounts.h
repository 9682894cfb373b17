// The kernel's accounts of memory: a cgroup's, in version 1 or 2, and the host's.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// `cgroup` is a path as /proc/PID/cgroup prints it. Empty if it has no memory controller.
std::optional<Account> read_account(const std::string& cgroup);
/// Of the cgroup that the process's memory is charged to, unless that is the root.
std::optional<Account> read_account_of(Pid pid);
Account read_host_account();

/// The same from `folder`, in which the files of either version may be.
std::optional<Account> account_in(const std::string& folder, const std::string& cgroup, Bytes machine_bytes);
Account host_account_from(std::string_view meminfo, std::string_view slabinfo);

}  // namespace heaptap
