// What the allocators' tables gain, size class by size class, and which sites that is due to.
#pragma once

#include "explain/curves.h"
#include "explain/sighting.h"
#include "ledger/heap_ledger.h"

namespace heaptap {

class SizeClassHistory {
  public:
    /// Passes over a look that is deeper than Depth::Sizes, since its groups are types.
    void add(const Sighting& sighting);

    /// Bytes a second, over all classes. Empty until that can be told.
    [[nodiscard]] std::optional<double> growth() const;
    /// The sizes of request of the class that grows most, among those that have few witnesses.
    [[nodiscard]] std::optional<AddressRange> sizes_to_aim_at() const;
    /// Growth for which there is no witness at all.
    [[nodiscard]] double unnamed_growth() const;
    [[nodiscard]] const SiteEstimates& estimates() const { return estimates_; }

  private:
    struct Class {
        std::uint64_t block_bytes = 0;  // the mean
        double bytes = 0;
        double growth = 0;
        Ballot all;
        Ballot lasting;                      // those old enough not to be a cache's latest entries
        std::map<SiteId, Amount> requested;  // by the witnesses, in proportion to their weights
    };

    void count_votes(const Sighting& sighting);
    void judge_growth();
    void share_out(census::Key key, const Class& each);

    std::optional<Instant> start_;
    std::optional<double> first_in_use_;
    bool rss_grows_ = false;
    bool knows_growth_ = false;
    Curves<census::Key> curves_;
    std::map<census::Key, double> baseline_;  // what was there before the trace
    std::map<census::Key, Class> classes_;
    SiteEstimates estimates_;
};

}  // namespace heaptap
