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
// Where placing or removing alone costs more than this many seconds' income, windows are too rare to be of use.
constexpr double kMaxSecondsPerToggle = 15;
// Perf events for page faults are only disabled, which is quick on every kernel.
constexpr Duration kTailOfFaults = std::chrono::microseconds(200);
constexpr double kMinAllowance = 0.0005;

/// A real process pays more than the price of its hits: for each toggle, and in cache misses, some of which come from
/// looks at its heap and do not shrink with the budget.
double spendable(double budget) {
    constexpr double kCostOfLooks = 0.005;
    return std::clamp(budget - kCostOfLooks, budget / 2, budget * 3 / 4);
}

/// The heap's switch pays for the others too, and so gets whatever they leave.
double allowed_for(SwitchId id, double budget) {
    constexpr std::array<double, METERS> kShares{0, 0.26, 0.19};
    return id.meter == METER_HEAP ? spendable(budget) : budget * kShares.at(id.meter);
}

}  // namespace

Budget::Budget(const BudgetLimits& limits, Instant start, std::uint32_t seed)
    : limits_(limits), host_balance_(host_income()), decided_(start), random_(seed) {}

double Budget::host_income() const { return spendable(limits_.ratio) * limits_.cpus; }

// A second's income, unless closing would then be most of the window.
double Budget::window_cost(const Account& account) { return std::max(account.income, 3 * account.tail); }

// What must be left when the next decision falls. An exact trace keeps some, to find out whether sampling is enough.
double Budget::reserve(const Account& account) {
    return account.exact ? std::max(account.tail, window_cost(account) / 8) : account.tail;
}

void Budget::add(SwitchId id, Instant time, double cpu_share, const Usage& usage, bool exact) {
    Account account{.cpu_share = cpu_share,
                    .income = allowed_for(id, limits_.ratio) * cpu_share,
                    .tail = seconds(id.meter == METER_FAULTS ? kTailOfFaults : limits_.expected_tail),
                    .toggles_per_close = id.meter == METER_FAULTS ? 0 : limits_.toggles_per_close,
                    .exact = exact,
                    .closed_since = time,
                    .observed = time,
                    .usage = usage};
    account.balance = window_cost(account) / 2;
    account.last_tail = account.tail;
    accounts_.emplace(id, account);
}

void Budget::remove(SwitchId id) {
    const auto node = accounts_.extract(id);
    if (!node || !node.mapped().open) return;
    open_windows_--;
    toggles_ -= node.mapped().toggles_per_close;
}

void Budget::set_growing(SwitchId id, bool growing) {
    if (const auto found = accounts_.find(id); found != accounts_.end()) found->second.growing = growing;
}

void Budget::observe(SwitchId id, Instant time, const Usage& usage) {
    Account& account = accounts_.at(id);
    const double elapsed = seconds(time - account.observed);
    if (elapsed <= 0) return;
    const double cost = seconds(usage.cost - account.usage.cost);
    // CPU time comes in ticks, so the larger of the two is taken on average, not interval by interval.
    const double weight = std::min(1.0, elapsed);
    account.cpus_used += weight * (seconds(usage.cpu - account.usage.cpu) / elapsed - account.cpus_used);
    account.income = allowed_for(id, limits_.ratio) * std::max(account.cpu_share, account.cpus_used);
    account.spending = cost / elapsed;
    const double savings =
        std::max(kWindowsSaved * window_cost(account), account.busy ? 0 : kSecondsSavedWhileQuiet * account.income);
    account.balance = std::min(account.balance + account.income * elapsed - cost, savings);
    host_balance_ -= cost;
    if (const auto heap = accounts_.find({id.trace}); id.meter != METER_HEAP && heap != accounts_.end())
        heap->second.balance -= cost;
    if (account.tail_so_far) *account.tail_so_far += cost;
    account.observed = time;
    account.usage = usage;
}

void Budget::close(SwitchId id, Account& account, Instant time) {
    account.open = false;
    account.busy = true;
    account.closed_since = time;
    account.tail_so_far = 0;
    // Windows at random times cannot fall into step with the process's own periods.
    // One that opens while the process sleeps sees the start of its next job, so some must be long enough for the rest.
    account.opens_at =
        std::uniform_real_distribution(0.7, id.meter == METER_FAULTS ? kWindowsSaved - 0.05 : 1.3)(random_);
    open_windows_--;
    toggles_ -= account.toggles_per_close;
}

// The kernel takes the mmap lock of every process that maps the probed file, so any of them can hold up one closing.
void Budget::learn_tail(Account& account) const {
    const double measured = *std::exchange(account.tail_so_far, std::nullopt);
    const double before = std::exchange(account.last_tail, measured);
    account.tail = (account.tail + (limits_.closes_at_once ? std::min(measured, before) : measured)) / 2;
}

void Budget::note_placed(SwitchId id) {
    Account& account = accounts_.at(id);
    account.credit = std::max(0.0, window_cost(account) / 2 - account.balance);
}

void Budget::note_closed(SwitchId id, Instant time) {
    if (Account& account = accounts_.at(id); account.open) close(id, account, time);
}

bool Budget::must_close(const Account& account) const {
    if (funds(account) <= account.tail + kMinAllowance / 2) return true;
    if (account.credit > window_cost(account) / 2) return false;  // its placing is under way, or has cost much
    return host_balance_ <= 0 && account.spending > host_income() / static_cast<double>(open_windows_);
}

std::vector<Budget::Decision> Budget::decide(Instant time) {
    const double elapsed = seconds(time - decided_);
    decided_ = time;
    const double savings = std::max(kWindowsSaved, kSecondsSavedWhileQuiet / limits_.cpus) * host_income();
    host_balance_ = std::min(host_balance_ + host_income() * elapsed, savings);
    toggles_ = std::min(toggles_ + kTogglesPerSecond * elapsed, kToggleBurst);

    std::vector<Decision> decisions;
    for (auto place = accounts_.begin(); place != accounts_.end();) {
        auto& [id, account] = *place;
        if (account.open && account.exact &&
            (funds(account) <= reserve(account) + kMinAllowance / 2 || must_close(account))) {
            account.exact = false;
            decisions.push_back({id, Decision::Action::Sample});
        }
        if (account.open && must_close(account)) {
            close(id, account, time);
            decisions.push_back({id, Decision::Action::Close});
        }
        if (account.tail_so_far && time - account.closed_since > kMaxClosingTime) learn_tail(account);
        const bool hopeless = !account.open && account.tail > kMaxSecondsPerToggle * account.income;
        if (hopeless) decisions.push_back({id, Decision::Action::GiveUp});
        place = hopeless ? accounts_.erase(place) : std::next(place);
    }
    open_waiting(time, decisions);
    return decisions;
}

void Budget::open_waiting(Instant time, std::vector<Decision>& decisions) {
    std::vector<std::pair<double, SwitchId>> waiting;
    double promised = 0;  // to the busy processes that are open
    for (const auto& [id, account] : accounts_) {
        if (account.open) {
            if (account.spending > account.income) promised += std::max(0.0, account.balance);
        } else if (account.balance >= account.opens_at * window_cost(account)) {
            constexpr double kFavour = 8;
            waiting.emplace_back((seconds(time - account.closed_since) + 1) * (account.growing ? kFavour : 1), id);
        }
    }
    std::sort(waiting.begin(), waiting.end(), std::greater());
    for (const auto& [claim, id] : waiting) {
        Account& account = accounts_.at(id);
        // A process that has never been busy may well cost nothing.
        const double needed = account.busy ? std::min(window_cost(account), host_income()) : 0;
        if (toggles_ < 1 || open_windows_ >= kMaxOpenWindows || host_balance_ - promised <= needed * 0.7) break;
        if (account.busy) {
            // Savings made while waiting for the host would only lengthen this window at the others' expense.
            account.balance = std::min(account.balance, std::max(account.opens_at, 1.0) * window_cost(account));
            promised += account.balance;
        }
        if (account.tail_so_far) learn_tail(account);
        account.open = true;
        // The first probes trap while the rest are placed. To close then would be to pay for nothing.
        account.credit = kMaxSecondsPerToggle * account.income;
        account.spending = 0;
        open_windows_++;
        toggles_--;
        decisions.push_back({id, Decision::Action::Open});
    }
}

Duration Budget::allowance(SwitchId id) const {
    const Account& account = accounts_.at(id);
    const double host_share = host_balance_ / static_cast<double>(std::max<std::size_t>(open_windows_, 1));
    return from_seconds(std::max(kMinAllowance, std::min(funds(account) - reserve(account), host_share)));
}

}  // namespace heaptap
