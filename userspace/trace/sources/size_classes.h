// The growth of each size class in the allocators' tables, and its attribution to sites.
#pragma once

#include "heap/looks/sampled_look.h"
#include "trace/ledger/heap_ledger.h"

namespace heaptap {

class SizeClassHistory {
  public:
    /// Ignores a look that is deeper than Depth::Sizes, since its groups are types, not size classes.
    void add(const SampledLook& sampled);

    /// In bytes per second, over all classes. Empty until there are enough looks.
    [[nodiscard]] std::optional<double> growth() const;
    /// The request sizes of the fastest-growing class among those that have few witnesses.
    [[nodiscard]] std::optional<AddressRange> sizes_to_aim_at() const;
    /// Growth for which there is no witness at all.
    [[nodiscard]] double unnamed_growth() const;
    [[nodiscard]] const SiteEstimates& estimates() const { return estimates_; }

  private:
    /// The weights of some samples, by site.
    struct Shares {
        std::map<SiteId, double> sites;
        double weight = 0;
        std::size_t samples = 0;

        void add(const Witness& witness);
        [[nodiscard]] double of(SiteId site) const { return sites.contains(site) ? sites.at(site) / weight : 0; }
        [[nodiscard]] bool empty() const { return weight <= 0; }
    };
    struct Class {
        double bytes = 0;
        double growth = 0;
        Shares all;
        Shares lasting;                              // the samples old enough not to be a cache's latest entries
        std::map<SiteId, WeightedAmount> requested;  // the witnesses' requested blocks and bytes, weighted
    };

    void count_samples(const SampledLook& sampled);
    void fit_classes();
    void share_out(Bytes size, const Class& each);

    std::optional<Instant> start_;
    Series total_;
    bool knows_growth_ = false;
    std::map<Bytes, Series> histories_;  // by size class, as are the next two
    std::map<Bytes, double> baseline_;   // the bytes from before the trace
    std::map<Bytes, Class> classes_;
    SiteEstimates estimates_;
};

}  // namespace heaptap
