#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "growth/trend.h"
#include "snapshot/snapshot.h"
#include "trace/ledger/recent_peak.h"
#include "trace/ledger/stack_table.h"
#include "trace/ledger/timeline_recorder.h"
#include "trace/ledger/weighted_amount.h"

namespace heaptap {

/// The process's CPU time without what the probes took. Unlike wall time, it advances with the work done, whether the
/// probes slow the process down or merely shorten its idle time.
using Progress = Duration;

/// A site's share of the heap's growth, estimated from the allocator's tables.
struct SiteEstimate {
    WeightedAmount live;  // in requested bytes
    double rounding_bytes = 0;
    double growth = 0;
    double max_growth = 0;     // an upper bound: as if this site caused the whole range of each size class it uses
    double unknown_bytes = 0;  // the weight of samples whose blocks could not be looked up
};

using SiteEstimates = std::map<SiteId, SiteEstimate>;

/// The cohort is the samples from the last, busy stretch of a window. They are scaled up to cover the gap after it.
struct WindowEnd {
    Instant cohort_start;
    Progress cohort_length{};
};

/// Adds up the heap events of one trace, which it must get in order of time.
class HeapLedger {
  public:
    /// The furthest that a cohort may reach back from the end of its window.
    static constexpr Duration kMaxCohort = std::chrono::seconds(2);

    /// Only a ledger that `may_pause` keeps what it needs to carry on after close_window.
    HeapLedger(Instant start, StackTable& stacks, TimelineRecorder& timeline, bool may_pause);

    void allocate(Instant time, const TrackedBlock& block);
    void free(Instant time, const TrackedBlock& block);
    /// Adds the totals of events that did not fit a perf buffer. They happened at some point between the two times.
    void add_spilled(Instant since, Instant time, StackId stack, const spill_entry& totals);
    /// Advances the ledger's clock without an event.
    void advance(Instant time);
    /// Finalises the figures, and frees the memory that only further events would need.
    void finish(Instant time);

    void close_window(Instant time, const WindowEnd& end);
    /// `length` is that of the whole gap so far.
    void extend_gap(Instant time, Progress length);
    /// The length of the gap so far, relative to the cohort's: the factor by which the cohort is scaled up.
    [[nodiscard]] double gap_factor() const { return gap_factor_; }
    /// Once a window has closed, frees go unseen, so `estimates` replace the ledger's own live figures. Before that,
    /// they only tell real growth from the replacement of blocks that are older than the trace.
    void adopt(Instant time, const SiteEstimates& estimates, bool growth_is_known);
    /// Judged by the ledger's own figures, not by adopted estimates.
    [[nodiscard]] bool grows() const { return total_trend_.growth(trend_clock_) > 0; }

    [[nodiscard]] bool windowed() const { return gaps_ > 0; }
    [[nodiscard]] std::size_t tracked_blocks() const { return tracked_blocks_; }
    [[nodiscard]] double live_bytes() const { return live_bytes_; }
    [[nodiscard]] Bytes highest_live_bytes() const { return highest_live_; }
    /// The peak of live bytes in the five minutes before `time`. The timeline's intervals become too coarse for this.
    [[nodiscard]] Bytes recent_peak(Instant time) const;

    /// Every site that has allocated, without its stack.
    [[nodiscard]] std::vector<std::pair<SiteId, Site>> sites(bool sampled) const;
    /// Clears the totals that were not measured, which a sum over the sites would otherwise report as 0.
    void withhold_unmeasured(Heap& heap) const;

  private:
    struct Account {
        WeightedAmount allocated;
        WeightedAmount live;
        double extrapolated_bytes = 0;  // the part of `allocated` that stands for gaps
        double unknown_bytes = 0;
        double estimated_growth = 0;
        bool only_replaces = false;
        double died_young = 0;
        // Updated lazily: a new peak touches no account, and each saves its share of the peak when it next changes.
        double bytes_at_peak = 0;
        std::uint64_t peak_number = 0;
        Trend trend;
    };
    struct RecentSample {
        Instant time;
        SiteId site;
        WeightedAmount amount;
    };
    struct CohortShare {
        WeightedAmount total;
        double squares = 0;  // the sum of each sample's bytes squared
    };

    Account& account(SiteId site);
    void change_live(Instant time, Account& account, const WeightedAmount& change, double sign);
    void record_live(Instant time);
    [[nodiscard]] WeightedAmount live_of(const Account& account) const;
    [[nodiscard]] std::optional<double> growth_of(const Account& account) const;

    StackTable& stacks_;
    TimelineRecorder& timeline_;
    std::vector<Account> accounts_;  // by SiteId
    double live_bytes_ = 0;
    double peak_bytes_ = 0;
    std::uint64_t peak_number_ = 0;
    Bytes recorded_live_ = 0;
    Bytes highest_live_ = 0;
    RecentPeak recent_peak_;
    std::size_t tracked_blocks_ = 0;
    bool ordered_ = true;
    TrendClock trend_clock_;
    Trend total_trend_;
    Instant latest_;

    bool may_pause_;
    std::deque<RecentSample> recent_;
    std::unordered_map<SiteId, CohortShare> cohort_;
    Progress cohort_length_{};
    double gap_factor_ = 0;
    Instant gap_known_until_;
    std::uint32_t gaps_ = 0;
    Instant first_closing_;
    Duration wait_for_estimates_{};
    std::optional<Instant> estimated_;
    bool estimates_know_growth_ = false;
};

}  // namespace heaptap
