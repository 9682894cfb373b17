#pragma once

#include "explain/curves.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Follows the accounts of some cgroups, or of the host and its services.
class AccountWatch {
  public:
    static constexpr std::size_t kMaxServices = 256;

    AccountWatch(const std::vector<std::string>& cgroups, bool with_host);

    /// Takes a reading, if one is due.
    void read();
    /// Adds the accounts. What those of the selected cgroups hold beyond the processes' findings becomes findings too.
    void describe(Snapshot& snapshot) const;

  private:
    struct Watched {
        Account latest;
        Curves<std::string> curves;  // by use
    };

    std::vector<Watched> watched_;
    bool with_host_;
    Instant next_;
};

}  // namespace heaptap
