#include "tracer/budget/governor.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "kernel/probe_links.h"
#include "process/cgroups.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using Kind = WindowChange::Kind;

constexpr Duration kStepInterval = 50ms;
constexpr Duration kStepIntervalWhilePaused = 100ms;
constexpr Duration kGapReportInterval = 200ms;
constexpr Duration kCalibrationInterval = 1s;
constexpr Duration kCostPerOtherLink = 32ns;    // each link on a function is asked about every hit
constexpr Duration kCostPerProbePlaced = 10us;  // a page fault and a TLB flush, coming and going
constexpr int kUrgentNiceness = -10;

BudgetLimits limits_for(double ratio, ProbeMechanism mechanism) {
    BudgetLimits limits{
        .ratio = ratio, .cpus = std::max(1U, std::thread::hardware_concurrency()), .expected_tail = 1ms};
    // Each perf event waits out a grace period under a global lock. Budget learns the real tail from the first windows.
    if (mechanism == ProbeMechanism::PerfEvent) {
        limits.expected_tail = 20ms;
        limits.toggles_per_close = Budget::kTogglesPerSecond;
    }
    return limits;
}

}  // namespace

Governor::Governor(const Programs& programs, std::optional<double> budget) : programs_(programs), alarms_(programs) {
    keeper_.emplace();
    const bool forbidden = secure_getenv("HEAPTAP_NO_RETURN_PROBES") != nullptr;
    return_probes_are_safe_ = !forbidden && !return_probes_kill_under_seccomp(*keeper_, programs_);
    probe_stand_ins(*keeper_, programs_, return_probes_are_safe_);
    for (int round = 0; round < 3; round++) calibrate();
    if (budget) {
        budget_.emplace(limits_for(*budget, programs.features().probes), now(), std::random_device{}());
        setpriority(PRIO_PROCESS, raw(keeper_->pid()), kUrgentNiceness);
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { govern(stop); });
}

Governor::~Governor() {
    thread_.request_stop();
    wake_.ring();
}

void Governor::govern(const std::stop_token& stop) {
    if (budget_) setpriority(PRIO_PROCESS, gettid(), kUrgentNiceness);  // may be refused, which only costs precision
    for (Instant next = now(); !stop.stop_requested();) {
        // A window is a few ticks long, so both of its ends must lie where the process's CPU time does not lag.
        if (wait_readable({alarms_.fd(), wake_.fd()}, next - now()) && budget_)
            std::this_thread::sleep_until(just_after_tick(now()));
        alarms_.clear();
        wake_.clear();
        const std::scoped_lock lock(mutex_);
        step();
        next = just_after_tick(now() + time_to_next_step());
    }
}

Duration Governor::time_to_next_step() const {
    if (entries_.empty()) return kForever;
    if (!budget_) return kPatience;
    return open_windows_ > 0 ? kStepInterval : kStepIntervalWhilePaused;
}

void Governor::calibrate() {
    prices_.add(measure_trap_costs(programs_));
    calibrated_ = now();
}

TrapCosts Governor::trap_costs() const {
    const std::scoped_lock lock(mutex_);
    return prices_.current();
}

std::optional<std::string> Governor::fault() const {
    const std::scoped_lock lock(mutex_);
    return keeper_ ? std::nullopt
                   : std::optional<std::string>("the link keeper has ended, and cannot be started again");
}

void Governor::set_prices(Entry& entry) const {
    const Duration crowd = kCostPerOtherLink * (std::max<std::size_t>(open_windows_, 1) - 1);
    trace_slot& slot = *entry.target.slot;
    const TrapCosts& costs = prices_.current();
    slot.emulated_ns = (costs.emulated + crowd).count();
    slot.stepped_ns = (costs.stepped + crowd).count();
    slot.return_ns = (costs.return_trap + crowd).count();
    slot.round_trip_ns = budget_ && costs.round_trip > Duration::zero() ? (costs.round_trip + crowd).count() : 0;
    // Another process's session on the same function asks for the return trap whenever its filter does not match.
    slot.returns_always = programs_.features().probes != ProbeMechanism::Session || open_windows_ > 1 ? 1 : 0;
}

void Governor::read_usage(Entry& entry) {
    entry.usage.cost = Duration(std::atomic_ref(entry.target.slot->cost_ns).load());
    entry.usage.cpu = std::max(entry.usage.cpu, read_cpu_time(entry.target.pid).value_or(entry.usage.cpu));
}

void Governor::step() {
    if (!entries_.empty() && !keeper_->alive()) replace_keeper();
    if (!budget_) return;

    bool pausing = false;
    for (auto& [trace, entry] : entries_) {
        read_usage(entry);
        const Instant time = now();
        budget_->observe(trace, time, entry.usage);
        if (entry.open) entry.log.checkpoint(time, entry.usage);
        if (entry.open || entry.windows == 0) continue;
        pausing = true;
        if (time - entry.gap_reported < kGapReportInterval) continue;
        entry.gap_reported = time;
        changes_.push_back(
            {.trace = trace, .time = time, .kind = Kind::GapGrew, .gap = entry.log.gap_length(entry.usage)});
    }
    for (const auto& [trace, action] : budget_->decide(now())) {
        Entry& entry = entries_.at(trace);
        if (action == Budget::Decision::Action::Open) open(entry);
        if (action == Budget::Decision::Action::Close) close(entry, Kind::Closed);
        if (action == Budget::Decision::Action::GiveUp) {
            changes_.push_back({.trace = trace, .time = now(), .kind = Kind::GaveUp});
            forget(trace);
        }
    }
    for (auto& [trace, entry] : entries_) {
        if (!entry.open) continue;
        set_prices(entry);
        std::atomic_ref(entry.target.slot->alarm_ns) = (entry.usage.cost + budget_->allowance(trace)).count();
    }
    keeper_->heartbeat(open_windows_ == 0 ? Duration::zero() : kPatience);
    // The cost of a trap drifts with the load of the host, and the scale of every estimate depends on it.
    if (pausing && now() - calibrated_ > kCalibrationInterval) calibrate();
}

void Governor::replace_keeper() {
    std::vector<TraceId> dropped;
    for (auto& [trace, entry] : entries_) {
        if (!entry.open) continue;
        close(entry, Kind::Dropped);
        dropped.push_back(trace);
    }
    try {
        keeper_.emplace();
        probe_stand_ins(*keeper_, programs_, return_probes_are_safe_);
    } catch (const std::exception&) {
        calibrated_ = Instant::max() - kForever;  // no stand-ins to measure; opening reports what is wrong
    }
    for (const TraceId trace : dropped) {
        if (budget_) {
            budget_->note_closed(trace, now());
        } else {
            open(entries_.at(trace));
        }
    }
}

// On failure the entry is gone.
bool Governor::link(Entry& entry, std::span<const ProbeGroup> groups) {
    const Target target = entry.target;
    const Pid pid = programs_.features().probes == ProbeMechanism::PerfEvent ? target.live_thread : target.pid;
    for (const ProbeGroup& group : groups) {
        // In a file that was overwritten, an offset may be the middle of an instruction.
        const int error = group.file->changed()
                              ? ETXTBSY
                              : link_probes(*keeper_, programs_, target.trace, pid, group.file->fd(), group.sites);
        std::atomic_ref(target.slot->cost_ns) += (kCostPerProbePlaced * group.sites.size()).count();
        if (error == 0) continue;
        if (error == EPIPE && budget_) return true;  // the keeper is gone, which the next step deals with
        changes_.push_back({.trace = target.trace, .time = now(), .kind = Kind::Failed, .error = error});
        forget(target.trace);
        return false;
    }
    return true;
}

void Governor::open(Entry& entry) {
    entry.open = true;
    open_windows_++;
    set_prices(entry);
    entry.target.slot->surcharge = 0;
    if (budget_) keeper_->heartbeat(kPatience);
    if (!link(entry, entry.groups)) return;
    read_usage(entry);
    const Instant time = now();
    const Progress gap = entry.windows == 0 ? Progress{} : entry.log.gap_length(entry.usage);
    changes_.push_back({.trace = entry.target.trace, .time = time, .kind = Kind::Opened, .gap = gap});
    entry.log.open(time, entry.usage);
    // Only now that every probe is in place, or an allocation could be seen and its free missed.
    std::atomic_ref(entry.target.slot->window) = ++entry.windows;
    changed_.ring();
}

void Governor::close(Entry& entry, Kind kind) {
    std::atomic_ref(entry.target.slot->window) = 0;
    read_usage(entry);
    const Instant time = now();
    keeper_->unlink(entry.target.trace);
    entry.open = false;
    open_windows_--;
    entry.gap_reported = time;
    changes_.push_back(
        {.trace = entry.target.trace, .time = time, .kind = kind, .end = entry.log.close(time, entry.usage)});
    changed_.ring();
}

void Governor::forget(TraceId trace) {
    const auto node = entries_.extract(trace);
    if (!node) return;
    std::atomic_ref(node.mapped().target.slot->window) = 0;
    if (node.mapped().open) open_windows_--;
    keeper_->unlink(trace);
    if (budget_) budget_->remove(trace);
}

void Governor::probe(const Target& target, std::vector<ProbeGroup> groups) {
    const double share = budget_ ? cpu_share(target.pid) : 1;
    const std::scoped_lock lock(mutex_);
    if (!keeper_->alive()) replace_keeper();
    const auto [place, is_new] = entries_.try_emplace(target.trace, Entry{.target = target});
    Entry& entry = place->second;
    entry.groups.insert(entry.groups.end(), groups.begin(), groups.end());
    if (!is_new) {
        if (entry.open) link(entry, groups);
        return;
    }
    wake_.ring();
    if (!budget_) return open(entry);

    read_usage(entry);
    budget_->add(target.trace, now(), share, entry.usage);
    step();
    // A forked child traps on its parent's breakpoints, uncounted, until it or the parent has had a window closed.
    const auto is_open = [&](TraceId trace) { return entries_.contains(trace) && entries_.at(trace).open; };
    if (target.forked_from && is_open(*target.forked_from) && !is_open(target.trace)) {
        close(entries_.at(*target.forked_from), Kind::Closed);
        budget_->note_closed(*target.forked_from, now());
    }
}

void Governor::remove(TraceId trace) {
    const std::scoped_lock lock(mutex_);
    // What a short-lived process cost since the last step still counts against the host.
    if (const auto found = entries_.find(trace); budget_ && found != entries_.end()) {
        read_usage(found->second);
        budget_->observe(trace, now(), found->second.usage);
    }
    forget(trace);
}

void Governor::set_growing(TraceId trace, bool growing) {
    const std::scoped_lock lock(mutex_);
    if (budget_) budget_->set_growing(trace, growing);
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
