#include "trace/ledger/heap_ledger.h"

#include <cmath>
#include <utility>

namespace heaptap {
namespace {

constexpr Duration kYoungAge = std::chrono::seconds(1);
constexpr Duration kFirstTrendInterval = std::chrono::milliseconds(125);
// The relative error of figures extrapolated over gaps, which depend on the roughly known price of a trap.
constexpr double kErrorOfScale = 0.15;
constexpr std::size_t kMaxRecentSamples = 1 << 18;

std::uint64_t whole(double value) { return value > 0 ? std::llround(value) : 0; }

}  // namespace

HeapLedger::HeapLedger(Instant start, StackTable& stacks, TimelineRecorder& timeline, bool may_pause)
    : stacks_(stacks),
      timeline_(timeline),
      trend_clock_(start, kFirstTrendInterval),
      latest_(start),
      may_pause_(may_pause) {
    timeline_.set(TimelineRecorder::kLiveBytes, start, 0);
}

HeapLedger::Account& HeapLedger::account(SiteId site) {
    if (raw(site) >= accounts_.size()) accounts_.resize(raw(site) + 1);
    return accounts_[raw(site)];
}

void HeapLedger::advance(Instant time) {
    latest_ = std::max(latest_, time);
    while (!recent_.empty() && recent_.front().time < time - kMaxCohort) recent_.pop_front();
    while (!windowed() && trend_clock_.due(time)) {
        for (Account& each : accounts_) each.trend.record(trend_clock_, each.live.bytes);
        total_trend_.record(trend_clock_, live_bytes_);
        trend_clock_.tick();
    }
}

void HeapLedger::finish(Instant time) {
    advance(time);
    recent_ = {};
    cohort_ = {};
}

void HeapLedger::change_live(Instant time, Account& account, const WeightedAmount& change, double sign) {
    if (windowed()) return;
    if (account.peak_number != peak_number_) {
        account.bytes_at_peak = account.live.bytes;
        account.peak_number = peak_number_;
    }
    account.live += {sign * change.blocks, sign * change.bytes, sign * change.variance};
    live_bytes_ += sign * change.bytes;
    if (live_bytes_ > peak_bytes_) {
        peak_bytes_ = live_bytes_;
        peak_number_++;
    }
    record_live(time);
}

void HeapLedger::record_live(Instant time) {
    const Bytes before = std::exchange(recorded_live_, whole(live_bytes_));
    recent_peak_.note(time, std::max(before, recorded_live_));  // `before` was the value until now
    highest_live_ = std::max(highest_live_, recorded_live_);
    timeline_.set(TimelineRecorder::kLiveBytes, time, recorded_live_);
}

Bytes HeapLedger::recent_peak(Instant time) const {
    return std::max(recent_peak_.highest(time).value_or(0), recorded_live_);
}

void HeapLedger::allocate(Instant time, const TrackedBlock& block) {
    advance(time);
    const StackId stack{block.entry.stack};
    const SiteId site = stacks_.site_of(stack);
    const WeightedAmount amount = WeightedAmount::of(block.entry);
    account(site).allocated += amount;
    timeline_.add_allocated(time, amount.bytes);
    if (may_pause_) {
        if (recent_.size() == kMaxRecentSamples) recent_.pop_front();
        recent_.push_back({.time = time, .site = site, .amount = amount});
    }
    // The block's free will not be seen, so leave it out of the live heap, where it would look like a leak.
    if (block.entry.untracked != 0) {
        ordered_ = false;
        stacks_.release(stack);
        return;
    }
    tracked_blocks_++;
    change_live(time, account(site), amount, +1);
}

void HeapLedger::free(Instant time, const TrackedBlock& block) {
    advance(time);
    const StackId stack{block.entry.stack};
    tracked_blocks_ -= std::min<std::size_t>(tracked_blocks_, 1);
    if (!windowed()) {
        Account& owner = account(stacks_.site_of(stack));
        const WeightedAmount amount = WeightedAmount::of(block.entry);
        if (time - Instant(Duration(block.entry.born)) < kYoungAge) owner.died_young += amount.blocks;
        change_live(time, owner, amount, -1);
    }
    stacks_.release(stack);
}

void HeapLedger::add_spilled(Instant since, Instant time, StackId stack, const spill_entry& totals) {
    advance(time);
    trend_clock_.discard_since(since);
    ordered_ = false;
    const auto amount = [](std::uint64_t blocks, std::uint64_t bytes) {
        return WeightedAmount{.blocks = static_cast<double>(blocks) / double{BLOCK_COUNT_UNIT},
                              .bytes = static_cast<double>(bytes)};
    };
    Account& owner = account(stacks_.site_of(stack));
    WeightedAmount change = amount(totals.allocated_blocks, totals.allocated_bytes);
    owner.allocated += change;
    timeline_.spread_allocated(since, time, change.bytes);
    change -= amount(totals.freed_blocks, totals.freed_bytes);
    change_live(time, owner, change, +1);
}

void HeapLedger::close_window(Instant time, const WindowEnd& end) {
    advance(time);
    cohort_.clear();
    for (const RecentSample& sample : recent_) {
        if (sample.time < end.cohort_start) continue;
        CohortShare& share = cohort_[sample.site];
        share.total += sample.amount;
        share.squares += sample.amount.bytes * sample.amount.bytes;
    }
    recent_.clear();
    cohort_length_ = end.cohort_length;
    gap_factor_ = 0;
    gap_known_until_ = time;
    if (gaps_++ == 0) first_closing_ = time;
    tracked_blocks_ = 0;
}

void HeapLedger::extend_gap(Instant time, Progress length) {
    advance(time);
    const double before = gap_factor_;
    if (cohort_length_ > Progress::zero()) gap_factor_ = std::max(before, seconds(length) / seconds(cohort_length_));
    const double step = gap_factor_ - before;
    double bytes = 0;
    for (const auto& [site, share] : cohort_) {
        // A sample of weight w that stands for f more has the variance (1 + f) v + (1 + f) f w^2.
        const double variance = step * share.total.variance + step * (gap_factor_ + before + 1) * share.squares;
        account(site).allocated += {step * share.total.blocks, step * share.total.bytes, variance};
        account(site).extrapolated_bytes += step * share.total.bytes;
        bytes += step * share.total.bytes;
    }
    timeline_.spread_allocated(std::exchange(gap_known_until_, time), time, bytes);
}

void HeapLedger::adopt(Instant time, const SiteEstimates& estimates, bool growth_is_known) {
    advance(time);
    if (!windowed()) {
        for (const auto& [site, estimate] : estimates) {
            account(site).only_replaces = growth_is_known && estimate.unknown_bytes == 0 &&
                                          account(site).trend.growth(trend_clock_) > 4 * estimate.max_growth;
        }
        return;
    }
    for (Account& each : accounts_) {
        each.live = {};
        each.unknown_bytes = each.estimated_growth = 0;
    }
    live_bytes_ = 0;
    for (const auto& [site, estimate] : estimates) {
        account(site).live = estimate.live;
        account(site).unknown_bytes = estimate.unknown_bytes;
        account(site).estimated_growth = estimate.growth;
        live_bytes_ += estimate.live.bytes;
    }
    estimates_know_growth_ = growth_is_known;
    if (!estimated_) wait_for_estimates_ = std::max(Duration::zero(), time - first_closing_);
    estimated_ = time;
    record_live(latest_);
}

// Extrapolates a site's growth since the latest look, for at most a minute in case looks have begun to fail. The error
// also covers the growth that went unseen before the first look.
WeightedAmount HeapLedger::live_of(const Account& account) const {
    constexpr double kMaxSecondsUnseen = 60;
    if (!estimated_ || account.live.bytes <= 0) return account.live;
    const double since = account.estimated_growth * std::clamp(seconds(latest_ - *estimated_), 0.0, kMaxSecondsUnseen);
    const double doubt = std::hypot(since / 2, account.estimated_growth * seconds(wait_for_estimates_) / 2);
    return {account.live.blocks * (1 + since / account.live.bytes), account.live.bytes + since,
            account.live.variance + doubt * doubt};
}

std::optional<double> HeapLedger::growth_of(const Account& account) const {
    if (windowed()) return estimates_know_growth_ ? std::optional(account.estimated_growth) : std::nullopt;
    return account.only_replaces ? 0 : account.trend.growth(trend_clock_);
}

std::vector<std::pair<SiteId, Site>> HeapLedger::sites(bool sampled) const {
    const bool ordered = ordered_ && !windowed();
    std::vector<std::pair<SiteId, Site>> sites;
    for (std::uint32_t index = 0; index < accounts_.size(); index++) {
        const Account& each = accounts_[index];
        if (each.allocated.blocks == 0 && each.live.bytes == 0) continue;
        const WeightedAmount live = live_of(each);
        // Windows can miss a burst that the allocator's tables show.
        Site site{.allocations = whole(std::max(each.allocated.blocks, live.blocks)),
                  .allocated_bytes = whole(std::max(each.allocated.bytes, live.bytes)),
                  .live_blocks = whole(live.blocks),
                  .live_bytes = whole(live.bytes),
                  .growth_bytes_per_second = growth_of(each)};
        if (ordered) {
            site.bytes_at_peak = whole(each.peak_number == peak_number_ ? each.bytes_at_peak : live.bytes);
            site.died_young = std::min(whole(each.died_young), site.allocations);
            site.survived = site.allocations - *site.died_young;
        }
        if (sampled || windowed()) {
            site.allocated_bytes_error =
                whole(std::hypot(std::sqrt(each.allocated.variance), kErrorOfScale * each.extrapolated_bytes));
            site.live_bytes_error = whole(std::sqrt(std::max(0.0, live.variance)));
        }
        if (windowed()) site.unknown_fate_bytes = whole(each.unknown_bytes);
        sites.emplace_back(SiteId{index}, std::move(site));
    }
    return sites;
}

void HeapLedger::withhold_unmeasured(Heap& heap) const {
    if (!ordered_ || windowed()) heap.peak_bytes = heap.died_young = heap.survived = std::nullopt;
    if (!windowed()) heap.unknown_fate_bytes.reset();
    if (!growth_of({})) heap.growth_bytes_per_second.reset();
}

}  // namespace heaptap
