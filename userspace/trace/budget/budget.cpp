#include "trace/budget/budget.h"

#include <algorithm>
#include <array>
#include <utility>

namespace heaptap {
namespace {

constexpr double kWindowsSaved = 2;
// A process that has never run out saves more, so that a burst, such as a reload, does not break its trace.
constexpr double kSecondsSavedWhileQuiet = 10;
constexpr Duration kMaxClosingTime = std::chrono::seconds(2);
// If placing or removing probes alone costs more than this many seconds of budget, windows are too rare to be useful.
constexpr double kMaxSecondsPerToggle = 15;
// Perf events for page faults are only disabled, which is quick on every kernel.
constexpr Duration kTailOfFaults = std::chrono::microseconds(200);
constexpr double kMinAllowance = 0.0005;

/// The part of the budget that hits may use. A process also pays for each toggle and in cache misses. Some of those
/// misses come from looks at its heap, and do not shrink with the budget.
double spendable(double budget) {
    constexpr double kCostOfLooks = 0.005;
    return std::clamp(budget - kCostOfLooks, budget / 2, budget * 3 / 4);
}

/// How much of what the other switches leave goes to windows. Every call in a window is slow, so under a small budget
/// they must touch too few requests to move the 99.9th percentile of latency.
double share_of_windows(double budget) {
    constexpr double kBudgetForWholeShare = 0.0167;
    return std::clamp(budget / kBudgetForWholeShare, 0.6, 1.0);
}

/// The heap's switch is also charged for the other switches' costs.
double allowed_for(SwitchId id, double budget) {
    constexpr std::array<double, METERS> kShares{0, 0.26, 0.19};
    return id.meter == METER_HEAP ? spendable(budget) * share_of_windows(budget) : budget * kShares.at(id.meter);
}

}  // namespace

Budget::Budget(const BudgetLimits& limits, Instant start, std::uint32_t seed)
    : limits_(limits), host_balance_(host_income()), decided_(start), random_(seed) {}

double Budget::host_income() const { return spendable(limits_.ratio) * limits_.cpus; }

// One second of budget, and at least three times the cost of closing.
double Budget::window_cost(const Bucket& bucket) { return std::max(bucket.income, 3 * bucket.tail); }

// The balance that must remain at the next decision. An exact trace keeps extra, to test whether sampling is enough.
double Budget::reserve(const Bucket& bucket) {
    return bucket.exact ? std::max(bucket.tail, window_cost(bucket) / 8) : bucket.tail;
}

void Budget::add(SwitchId id, Instant time, double cpu_share, const Usage& usage, bool exact) {
    Bucket bucket{.cpu_share = cpu_share,
                  .income = allowed_for(id, limits_.ratio) * cpu_share,
                  .tail = seconds(id.meter == METER_FAULTS ? kTailOfFaults : limits_.expected_tail),
                  .toggles_per_close = id.meter == METER_FAULTS ? 0 : limits_.toggles_per_close,
                  .exact = exact,
                  .closed_since = time,
                  .observed = time,
                  .usage = usage};
    bucket.balance = window_cost(bucket) / 2;
    bucket.last_tail = bucket.tail;
    buckets_.emplace(id, bucket);
}

void Budget::remove(SwitchId id) {
    const auto node = buckets_.extract(id);
    if (!node || !node.mapped().open) return;
    open_windows_--;
    toggles_ -= node.mapped().toggles_per_close;
}

void Budget::set_growing(SwitchId id, bool growing) {
    if (const auto found = buckets_.find(id); found != buckets_.end()) found->second.growing = growing;
}

void Budget::observe(SwitchId id, Instant time, const Usage& usage) {
    Bucket& bucket = buckets_.at(id);
    const double elapsed = seconds(time - bucket.observed);
    if (elapsed <= 0) return;
    const double cost = seconds(usage.cost - bucket.usage.cost);
    // CPU time advances in ticks, so smooth it before comparing it with cpu_share.
    const double weight = std::min(1.0, elapsed);
    bucket.cpus_used += weight * (seconds(usage.cpu - bucket.usage.cpu) / elapsed - bucket.cpus_used);
    bucket.income = allowed_for(id, limits_.ratio) * std::max(bucket.cpu_share, bucket.cpus_used);
    bucket.spending = cost / elapsed;
    const double savings =
        std::max(kWindowsSaved * window_cost(bucket), bucket.busy ? 0 : kSecondsSavedWhileQuiet * bucket.income);
    bucket.balance = std::min(bucket.balance + bucket.income * elapsed - cost, savings);
    host_balance_ -= cost;
    if (const auto heap = buckets_.find({id.trace}); id.meter != METER_HEAP && heap != buckets_.end())
        heap->second.balance -= cost * share_of_windows(limits_.ratio);
    if (bucket.tail_so_far) *bucket.tail_so_far += cost;
    bucket.observed = time;
    bucket.usage = usage;
}

void Budget::close(SwitchId id, Bucket& bucket, Instant time) {
    bucket.open = false;
    bucket.busy = true;
    bucket.closed_since = time;
    bucket.tail_so_far = 0;
    // Randomise the gaps, so that windows cannot fall into step with the process's own periods. A fault window that
    // opens while the process sleeps sees only the start of the next job, so some must be long enough for the rest.
    bucket.opens_at =
        std::uniform_real_distribution(0.7, id.meter == METER_FAULTS ? kWindowsSaved - 0.05 : 1.3)(random_);
    open_windows_--;
    toggles_ -= bucket.toggles_per_close;
}

// Closing takes the mmap lock of every process that maps the probed file, so any of them can make one closing slow.
void Budget::learn_tail(Bucket& bucket) const {
    const double measured = *std::exchange(bucket.tail_so_far, std::nullopt);
    const double before = std::exchange(bucket.last_tail, measured);
    bucket.tail = (bucket.tail + (limits_.closes_at_once ? std::min(measured, before) : measured)) / 2;
}

void Budget::note_placed(SwitchId id) {
    Bucket& bucket = buckets_.at(id);
    bucket.credit = std::max(0.0, window_cost(bucket) / 2 - bucket.balance);
}

void Budget::note_closed(SwitchId id, Instant time) {
    if (Bucket& bucket = buckets_.at(id); bucket.open) close(id, bucket, time);
}

bool Budget::must_close(const Bucket& bucket) const {
    if (funds(bucket) <= bucket.tail + kMinAllowance / 2) return true;
    if (bucket.credit > window_cost(bucket) / 2) return false;  // its probes are being placed, or were costly to place
    return host_balance_ <= 0 && bucket.spending > host_income() / static_cast<double>(open_windows_);
}

std::vector<Budget::Decision> Budget::decide(Instant time) {
    const double elapsed = seconds(time - decided_);
    decided_ = time;
    const double savings = std::max(kWindowsSaved, kSecondsSavedWhileQuiet / limits_.cpus) * host_income();
    host_balance_ = std::min(host_balance_ + host_income() * elapsed, savings);
    toggles_ = std::min(toggles_ + kTogglesPerSecond * elapsed, kToggleBurst);

    std::vector<Decision> decisions;
    for (auto place = buckets_.begin(); place != buckets_.end();) {
        auto& [id, bucket] = *place;
        if (bucket.open && bucket.exact &&
            (funds(bucket) <= reserve(bucket) + kMinAllowance / 2 || must_close(bucket))) {
            bucket.exact = false;
            decisions.push_back({id, Decision::Action::Sample});
        }
        if (bucket.open && must_close(bucket)) {
            close(id, bucket, time);
            decisions.push_back({id, Decision::Action::Close});
        }
        if (bucket.tail_so_far && time - bucket.closed_since > kMaxClosingTime) learn_tail(bucket);
        const bool hopeless = !bucket.open && bucket.tail > kMaxSecondsPerToggle * bucket.income;
        if (hopeless) decisions.push_back({id, Decision::Action::GiveUp});
        place = hopeless ? buckets_.erase(place) : std::next(place);
    }
    open_waiting(time, decisions);
    return decisions;
}

void Budget::open_waiting(Instant time, std::vector<Decision>& decisions) {
    std::vector<std::pair<double, SwitchId>> waiting;
    double promised = 0;  // the balances of the busy processes with open windows
    for (const auto& [id, bucket] : buckets_) {
        if (bucket.open) {
            if (bucket.spending > bucket.income) promised += std::max(0.0, bucket.balance);
        } else if (bucket.balance >= bucket.opens_at * window_cost(bucket)) {
            constexpr double kFavour = 8;
            waiting.emplace_back((seconds(time - bucket.closed_since) + 1) * (bucket.growing ? kFavour : 1), id);
        }
    }
    std::sort(waiting.begin(), waiting.end(), std::greater());
    for (const auto& [claim, id] : waiting) {
        Bucket& bucket = buckets_.at(id);
        // A process that has never been busy may well cost nothing.
        const double needed = bucket.busy ? std::min(window_cost(bucket), host_income()) : 0;
        if (toggles_ < 1 || open_windows_ >= kMaxOpenWindows || host_balance_ - promised <= needed * 0.7) break;
        if (bucket.busy) {
            // Cap savings made while waiting for the host's budget: a longer window would be at the others' expense.
            bucket.balance = std::min(bucket.balance, std::max(bucket.opens_at, 1.0) * window_cost(bucket));
            promised += bucket.balance;
        }
        if (bucket.tail_so_far) learn_tail(bucket);
        bucket.open = true;
        // The first probes trap while the rest are placed. Allow an overdraft, since closing now would waste that cost.
        bucket.credit = kMaxSecondsPerToggle * bucket.income;
        bucket.spending = 0;
        open_windows_++;
        toggles_--;
        decisions.push_back({id, Decision::Action::Open});
    }
}

Duration Budget::allowance(SwitchId id) const {
    const Bucket& bucket = buckets_.at(id);
    const double host_share = host_balance_ / static_cast<double>(std::max<std::size_t>(open_windows_, 1));
    return from_seconds(std::max(kMinAllowance, std::min(funds(bucket) - reserve(bucket), host_share)));
}

}  // namespace heaptap
