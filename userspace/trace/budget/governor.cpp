#include "trace/budget/governor.h"

#include <algorithm>

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using Kind = WindowChange::Kind;

constexpr Duration kStepInterval = 50ms;
constexpr Duration kStepIntervalWhilePaused = 100ms;
constexpr Duration kGapReportInterval = 200ms;
constexpr Duration kCalibrationInterval = 1s;
constexpr Duration kCostPerOtherLink = 32ns;  // the kernel checks every link on a function at each hit

}  // namespace

BudgetLimits budget_limits(double ratio, ProbeMechanism mechanism, unsigned cpus) {
    BudgetLimits limits{.ratio = ratio, .cpus = std::max(1U, cpus), .expected_tail = 1ms};
    // Each perf event waits out a grace period under a global lock. Budget learns the real tail from the first windows.
    if (mechanism == ProbeMechanism::PerfEvent) {
        limits.expected_tail = 20ms;
        limits.closes_at_once = false;
        limits.toggles_per_close = Budget::kTogglesPerSecond;
    }
    return limits;
}

Governor::Governor(Uprobes& uprobes, const Clock& clock, const std::optional<BudgetLimits>& limits, std::uint32_t seed)
    : uprobes_(uprobes), clock_(clock), calibrated_(clock.now()) {
    for (int round = 0; round < 3; round++) {
        if (const auto costs = uprobes_.measure_costs()) prices_.add(*costs);
    }
    if (limits) budget_.emplace(*limits, clock_.now(), seed);
}

TrapCosts Governor::trap_costs() const {
    const std::scoped_lock lock(mutex_);
    return prices_.current();
}

std::optional<std::string> Governor::fault() const {
    const std::scoped_lock lock(mutex_);
    return fault_;
}

void Governor::announce(WindowChange change) {
    change.time = clock_.now();
    changes_.push_back(change);
    if (change.kind != Kind::GapGrew) changed_.ring();
}

void Governor::set_prices(SwitchId id, Entry& entry) const {
    if (id.meter == METER_FAULTS) return entry.probes->set_prices({.costs = prices_.current()});
    const auto shares_functions = [&](const auto& other) {
        return other.first.meter == id.meter && other.first != id && other.second.state != State::Closed;
    };
    const auto others = std::ranges::count_if(entries_, shares_functions);
    HitPrices prices{.costs = prices_.current(), .shares_functions = others > 0};
    const bool times_round_trips = budget_ && prices.costs.round_trip > Duration::zero();
    for (const auto part : TrapCosts::kParts) prices.costs.*part += kCostPerOtherLink * others;
    if (!times_round_trips) prices.costs.round_trip = {};
    entry.probes->set_prices(prices);
}

void Governor::send_heartbeat() {
    const std::scoped_lock turn(beating_);
    std::unique_lock lock(mutex_);
    const bool guarded = budget_ && open_windows_ > 0;
    lock.unlock();
    uprobes_.heartbeat(guarded ? kPatience : Duration::zero());
}

Duration Governor::step() {
    step_due_.clear();
    const Uprobes::Health health = uprobes_.check();
    std::unique_lock lock(mutex_);
    fault_ = health.fault;
    for (auto& [id, entry] : entries_) {
        if (!health.probes_lost || entry.state == State::Closed) continue;
        close(id, entry, Kind::Dropped);
        if (budget_) budget_->note_closed(id, clock_.now());
    }
    const bool pausing = budget_ && observe();
    decide();
    Duration wait = open_windows_ > 0 ? kStepInterval : kStepIntervalWhilePaused;
    if (!budget_ || entries_.empty()) wait = entries_.empty() && !fault_ ? kForever : kPatience;
    lock.unlock();

    send_heartbeat();
    // The cost of a trap drifts with the load of the host, and the scale of every estimate depends on it.
    if (pausing && clock_.now() - calibrated_ > kCalibrationInterval) {
        const auto costs = uprobes_.measure_costs();
        calibrated_ = clock_.now();
        lock.lock();
        if (costs) prices_.add(*costs);
    }
    return wait;
}

// Returns whether any trace is between two windows.
bool Governor::observe() {
    bool pausing = false;
    for (auto& [id, entry] : entries_) {
        entry.usage = entry.probes->usage();
        const Instant time = clock_.now();
        budget_->observe(id, time, entry.usage);
        if (entry.state == State::Open) entry.log.checkpoint(time, entry.usage);
        if (entry.state == State::Open || entry.windows == 0) continue;
        pausing = true;
        if (time - entry.gap_reported < kGapReportInterval) continue;
        entry.gap_reported = time;
        announce({.id = id, .kind = Kind::GapGrew, .gap = entry.log.gap_length(entry.usage)});
    }
    return pausing;
}

void Governor::decide() {
    using Action = Budget::Decision::Action;
    if (fault_) return;
    if (!budget_) {
        for (auto& [id, entry] : entries_) {
            if (entry.state == State::Closed) begin_opening(id, entry);
        }
        return;
    }
    for (const auto& [id, action] : budget_->decide(clock_.now())) {
        Entry& entry = entries_.at(id);
        if (action == Action::Open) begin_opening(id, entry);
        if (action == Action::Sample) entry.probes->start_sampling();
        if (action == Action::Close) close(id, entry, Kind::Closed);
        if (action == Action::GiveUp) {
            announce({.id = id, .kind = Kind::GaveUp});
            forget(id);
        }
    }
    for (auto& [id, entry] : entries_) {
        if (entry.state == State::Closed) continue;
        set_prices(id, entry);
        entry.probes->set_alarm(entry.usage.cost + budget_->allowance(id));
    }
}

void Governor::begin_opening(SwitchId id, Entry& entry) {
    entry.state = State::Opening;
    entry.openings++;
    open_windows_++;
    set_prices(id, entry);
    to_place_.push_back(id);
    placing_due_.ring();
}

void Governor::place_due() {
    const std::scoped_lock turn(placing_);
    placing_due_.clear();
    std::unique_lock lock(mutex_);
    for (const SwitchId id : std::exchange(to_place_, {})) {
        const auto found = entries_.find(id);
        if (found == entries_.end() || found->second.state == State::Closed) continue;
        const std::shared_ptr<Switch> probes = found->second.probes;
        const std::uint32_t opening = found->second.openings;
        lock.unlock();
        send_heartbeat();  // first, so that the keeper removes the probes if heaptap is stopped here
        const int error = probes->place();
        lock.lock();
        finish_placing(id, opening, *probes, error);
    }
}

void Governor::finish_placing(SwitchId id, std::uint32_t opening, Switch& probes, int error) {
    const auto found = entries_.find(id);
    if (found == entries_.end() || found->second.state == State::Closed) return probes.remove();
    Entry& entry = found->second;
    if (entry.openings != opening) return;  // a later opening is queued
    if (error == EPIPE) return step_due_.ring();
    if (error != 0) {
        announce({.id = id, .kind = Kind::Failed, .error = error});
        return forget(id);
    }
    if (std::exchange(entry.state, State::Open) == State::Open) return;
    entry.usage = probes.usage();
    if (budget_) {
        budget_->observe(id, clock_.now(), entry.usage);
        budget_->note_placed(id);
        probes.set_alarm(entry.usage.cost + budget_->allowance(id));
    }
    announce(
        {.id = id, .kind = Kind::Opened, .gap = entry.windows == 0 ? Progress{} : entry.log.gap_length(entry.usage)});
    entry.log.open(changes_.back().time, entry.usage);
    // Start recording only once every probe is in place, or an allocation could be seen and its free missed.
    probes.set_window(++entry.windows);
}

void Governor::close(SwitchId id, Entry& entry, Kind kind) {
    entry.probes->set_window(0);
    entry.usage = entry.probes->usage();
    const Instant time = clock_.now();
    entry.probes->remove();
    open_windows_--;
    if (std::exchange(entry.state, State::Closed) != State::Open) return;
    entry.gap_reported = time;
    announce({.id = id, .kind = kind, .end = entry.log.close(time, entry.usage)});
}

void Governor::forget(SwitchId id) {
    const auto node = entries_.extract(id);
    if (!node) return;
    node.mapped().probes->set_window(0);
    node.mapped().probes->remove();
    if (node.mapped().state != State::Closed) open_windows_--;
    if (budget_) budget_->remove(id);
}

void Governor::add(SwitchId id, std::shared_ptr<Switch> probes, const Terms& terms) {
    const std::scoped_lock lock(mutex_);
    if (budget_) budget_->add(id, clock_.now(), terms.cpu_share, probes->usage(), terms.exact);
    entries_.emplace(id, Entry{.probes = std::move(probes)});
    if (budget_) observe();
    decide();
    step_due_.ring();
}

void Governor::widen(SwitchId id) {
    const std::scoped_lock lock(mutex_);
    to_place_.push_back(id);
    placing_due_.ring();
}

void Governor::note_fork(TraceId parent, std::optional<TraceId> child) {
    const std::scoped_lock lock(mutex_);
    for (const meter_kind meter : {METER_HEAP, METER_SLOW_PATH}) {
        const auto has_probes = [&](TraceId trace) {
            const auto found = entries_.find({trace, meter});
            return found != entries_.end() && found->second.state != State::Closed;
        };
        if (!budget_ || !has_probes(parent) || (child && has_probes(*child))) continue;
        close({parent, meter}, entries_.at({parent, meter}), Kind::Closed);
        budget_->note_closed({parent, meter}, clock_.now());
    }
}

void Governor::remove(SwitchId id) {
    const std::scoped_lock lock(mutex_);
    // What a short-lived process cost since the last step still counts against the host.
    if (const auto found = entries_.find(id); budget_ && found != entries_.end())
        budget_->observe(id, clock_.now(), found->second.probes->usage());
    forget(id);
}

void Governor::set_growing(TraceId trace, bool growing) {
    const std::scoped_lock lock(mutex_);
    if (budget_) budget_->set_growing({trace}, growing);
}

std::deque<WindowChange> Governor::take_changes(Instant horizon) {
    const std::scoped_lock lock(mutex_);
    std::deque<WindowChange> due;
    while (!changes_.empty() && changes_.front().time <= horizon) {
        due.push_back(changes_.front());
        changes_.pop_front();
    }
    if (changes_.empty()) changed_.clear();
    return due;
}

}  // namespace heaptap
