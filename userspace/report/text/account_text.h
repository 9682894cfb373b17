#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// The charge of a cgroup, its parts, and how much the kernel can reclaim.
std::string account_text(const Account& account);

/// Where the host's memory went, and which services are worth a closer look. Empty without the host's account.
std::string host_report(const Snapshot& snapshot);

/// The accounts of the selected cgroups: none if the snapshot is of the host.
std::vector<Account> selected_accounts(const Snapshot& snapshot);

}  // namespace heaptap
