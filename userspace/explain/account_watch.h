#pragma once

#include <map>

#include "callers/callers.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Follows the accounts of some cgroups, or of the host and its services.
class AccountWatch {
  public:
    static constexpr std::size_t kMaxServices = 256;

    AccountWatch(const std::vector<std::string>& cgroups, bool with_host);

    /// Takes a reading, if one is due.
    void read();
    /// Whether a part other than the processes' own memory may be rising.
    [[nodiscard]] bool may_rise_in_kernel() const;
    /// Adds the accounts to `snapshot`, with the history of each part.
    void describe(Snapshot& snapshot) const;

  private:
    struct Watched {
        Account latest;
        std::map<std::string, Series> histories;  // by use
    };

    std::vector<Watched> watched_;
    Instant start_ = now();
    Instant next_;
};

/// Replaces the history of each part of an account with its growth.
void judge_accounts(Snapshot& snapshot);

std::vector<std::string> cgroup_paths_of(const Process& process);

/// Adds findings for the memory of the selected cgroups that the processes' findings do not cover.
void add_findings_of_accounts(Snapshot& snapshot, CallerIndex& callers,
                              const std::function<std::vector<std::string>(const Process&)>& cgroups_of);

}  // namespace heaptap
