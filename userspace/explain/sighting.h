#pragma once

#include <map>
#include <vector>

#include "ledger/witness.h"
#include "survey/look.h"

namespace heaptap {

/// One look at a process, with the witnesses that it was asked about.
struct Sighting {
    Instant time;
    survey::Look look;
    std::vector<Witness> witnesses;  // in the order of `look.result.witnesses`
    /// Of anonymous RSS, per second. It is read far more often than a large heap can be looked at.
    std::optional<double> rss_growth;

    /// Whether what is at the witness's address can be what it saw.
    [[nodiscard]] bool confirms(std::size_t witness) const;
    /// Whether it certainly is not.
    [[nodiscard]] bool refutes(std::size_t witness) const;
};

/// The votes of some witnesses on which site their memory comes from.
class Ballot {
  public:
    struct Votes {
        double weight = 0;
        std::size_t witnesses = 0;
    };

    void add(const Witness& witness);
    [[nodiscard]] const std::map<SiteId, Votes>& sites() const { return sites_; }
    [[nodiscard]] const Votes& total() const { return total_; }
    [[nodiscard]] bool empty() const { return total_.weight <= 0; }
    [[nodiscard]] double share(SiteId site) const { return sites_.at(site).weight / total_.weight; }
    /// Not for an empty ballot. With `stacks`, sites that differ only in a runtime's native code vote together.
    [[nodiscard]] std::pair<SiteId, Votes> winner(const StackTable* stacks) const;
    /// How many of the outermost frames of `site` are common to stacks with `share` of the weight.
    [[nodiscard]] std::size_t common_frames(const StackTable& stacks, SiteId site, double share) const;

  private:
    std::map<SiteId, Votes> sites_;
    Votes total_;
};

}  // namespace heaptap
