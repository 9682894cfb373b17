#include "heap/looks/looker.h"

#include <fmt/core.h>

#include <cmath>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using census::Depth;

constexpr Duration kWishInterval = 100ms;
constexpr Duration kCounterInterval = 400ms;
constexpr Bytes kDefaultTableBytes = Bytes{400} << 20U;
constexpr Duration kMaxLookTime = 5min;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kMaxSavedTime = 5s;
constexpr int kMaxDoublingsOfRetry = 6;
constexpr std::size_t kMaxCountersKept = 256;

/// The process's anonymous, swapped and hugetlb bytes. Unlike a look, this does not take its mmap lock.
std::optional<Bytes> read_counter(Pid pid) {
    const std::string status = read_file_start(proc_path(pid, "status")).value_or("");
    const std::optional<Bytes> anonymous = parse_kibibytes(status, "RssAnon:");
    if (!anonymous) return std::nullopt;
    return *anonymous + parse_kibibytes(status, "VmSwap:").value_or(0) +
           parse_kibibytes(status, "HugetlbPages:").value_or(0);
}

}  // namespace

Looker::Looker(LookClient& client, LookLimits limits)
    : client_(client), limits_(std::move(limits)), thread_([this] { work(); }) {}

Looker::~Looker() {
    cancel();
    finish(Duration::zero());
}

bool Looker::finish(Duration patience) {
    std::unique_lock lock(mutex_);
    finishing_ = true;
    changed_.notify_all();
    return changed_.wait_for(lock, patience, [this] { return finished_; });
}

void Looker::resume() {
    const std::scoped_lock lock(mutex_);
    if (finished_) finishing_ = finished_ = false;
    changed_.notify_all();
}

void Looker::cancel() {
    cancelled_.ring();
    const std::scoped_lock lock(mutex_);
    ending_ = true;
    if (finished_) cases_.clear();  // otherwise the thread does, when it finishes
    changed_.notify_all();
}

// The thread pauses instead of exiting, because helpers die with the thread that started them.
bool Looker::wait_for_resume() {
    std::unique_lock lock(mutex_);
    finished_ = true;
    changed_.notify_all();
    changed_.wait(lock, [this] { return !finished_ || ending_; });
    if (finished_) cases_.clear();
    return !finished_;
}

// Returns whether to go on.
bool Looker::sleep_until(Instant time) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_until(lock, time, [this] { return finishing_; });
}

void Looker::take_wishes() {
    std::map<std::uint32_t, Case> wanted;
    for (const LookWish& wish : client_.look_wishes()) {
        auto known = cases_.extract(wish.id);
        const LookSchedule fresh(limits_.terms, wish.wants_graph ? Depth::Graph : Depth::Sizes, now());
        Case& each = wanted.emplace(wish.id, known ? std::move(known.mapped()) : Case{.schedule = fresh}).first->second;
        if (wish.wants_graph && !each.wish.wants_graph) each.schedule = fresh;
        each.wish = wish;
    }
    cases_ = std::move(wanted);
}

Looker::Choice Looker::next_look(Instant graphs_rested) {
    Choice sizes{.depth = Depth::Sizes};
    Choice graph{.depth = Depth::Graph};
    for (auto& [id, each] : cases_) {
        const Instant sizes_due = std::max(each.schedule.due(Depth::Sizes), each.sizes_barred);
        const Instant graph_due = std::max(each.schedule.due(Depth::Graph), each.graph_barred);
        if (sizes_due < sizes.due) sizes = {&each, Depth::Sizes, sizes_due};
        if (each.wish.wants_graph && graph_due < graph.due) graph = {&each, Depth::Graph, graph_due};
    }
    graph.due = std::max(graph.due, graphs_rested);
    return graph.due < sizes.due ? graph : sizes;
}

void Looker::work() {
    do {
        look_when_due();
        take_last_looks();
    } while (wait_for_resume());
}

void Looker::look_when_due() {
    // A token bucket: looks get their share of the time, and can save up to kMaxSavedTime.
    Instant rested = Instant::min();
    Instant graphs_rested = Instant::min();
    for (Instant next = now(); sleep_until(next);) {
        take_wishes();
        read_counters();
        next = now() + kWishInterval;
        const auto [chosen, depth, due] = next_look(graphs_rested);
        const Instant start = now();
        next = std::min(next, std::max(due, rested));
        if (chosen == nullptr || start < next) continue;
        look(*chosen, depth);
        // A verdict needs many quick looks, so the full ones of several processes get half of the time at most.
        if (depth == Depth::Graph && cases_.size() > 1) graphs_rested = now() + (now() - start);
        const auto earns = [this](Duration time) { return from_seconds(seconds(time) / limits_.time_share); };
        rested = std::max(rested, start - earns(kMaxSavedTime)) + earns(now() - start);
    }
}

void Looker::take_last_looks() {
    take_wishes();
    for (auto& [id, each] : cases_) {
        if (each.failures > 0 || wait_readable({cancelled_.fd()}, Duration::zero())) continue;
        const bool wants_graph =
            each.wish.wants_graph && each.graph_failures == 0 && each.schedule.wants_last(Depth::Graph, now());
        if (wants_graph || each.schedule.wants_last(Depth::Sizes, now()))
            look(each, wants_graph ? Depth::Graph : Depth::Sizes);
    }
}

void Looker::read_counters() {
    if (now() < counters_due_) return;
    counters_due_ = now() + jittered(kCounterInterval, random_);
    for (auto& [id, each] : cases_) {
        const auto bytes = each.wish.wants_graph ? read_counter(each.wish.pid) : std::nullopt;
        if (bytes && each.counters.size() < kMaxCountersKept) each.counters.emplace_back(now(), *bytes);
    }
}

void Looker::note_failure(Case& chosen, Depth depth, const std::string& reason, bool for_good) {
    chosen.helper.reset();
    int& failures = depth == Depth::Graph && !for_good ? chosen.graph_failures : chosen.failures;
    const Instant again =
        for_good ? Instant::max() : now() + kRetryInterval * (1 << std::min(failures++, kMaxDoublingsOfRetry));
    chosen.graph_barred = std::max(chosen.graph_barred, again);
    if (for_good || chosen.failures > 0) chosen.sizes_barred = again;
    client_.take_failure(chosen.wish.id, reason, for_good);
}

// Ends helpers if there are too many. Prefers those that take only quick looks: in a new helper the keys of size
// classes stay the same, but those of findings may not.
void Looker::make_room() {
    std::vector<Case*> helped;
    for (auto& [id, each] : cases_) {
        if (each.helper) helped.push_back(&each);
    }
    std::ranges::sort(helped, {}, [](const Case* each) { return std::pair(each->wish.wants_graph, each->looked); });
    for (Case* each : helped) {
        if (pool_.size() < limits_.max_helpers && looks::has_descriptors_for_helper()) return;
        each->helper.reset();
    }
}

void Looker::look(Case& chosen, Depth depth) {
    using Cause = looks::LookError::Cause;
    const Instant start = chosen.looked = now();
    SampledLook sampled{.witnesses = client_.witnesses_for(chosen.wish.id), .wanted = depth};
    looks::LookOptions options{.depth = depth,
                               .with_walk = true,
                               .allowance = chosen.schedule.allowance(start),
                               .time_limit = kMaxLookTime,
                               .cancel_when_readable = cancelled_.fd(),
                               .progress = [this](std::string_view /*stage*/, double /*share*/) { read_counters(); }};
    std::ranges::transform(sampled.witnesses, std::back_inserter(options.witnesses), &Witness::address);
    try {
        if (!chosen.helper) {
            if (!pool_.find(chosen.wish.pid)) make_room();
            chosen.helper = std::make_unique<looks::CensusClient>(
                looks::Target{
                    .pid = chosen.wish.pid,
                    .debug_directories = limits_.debug_directories,
                    .memory_limit = limits_.memory_limit.value_or(looks::affordable_limit(kDefaultTableBytes))},
                &pool_);
        }
        sampled.look = chosen.helper->look(options);
    } catch (const looks::LookError& error) {
        if (error.cause() != Cause::Cancelled)
            note_failure(chosen, depth, error.what(),
                         error.cause() == Cause::Gone || error.cause() == Cause::Forbidden);
        return;
    } catch (const std::exception& error) {
        return note_failure(chosen, depth, error.what(), false);
    }
    chosen.failures = 0;
    if (depth == Depth::Graph) chosen.graph_failures = 0;
    const Duration cpu = std::chrono::milliseconds(sampled.look.cpu_ms);
    chosen.schedule.note(depth, {start, now() - start, cpu, sampled.look.lock_use.cost()}, cases_.size());
    if (const auto budget = chosen.schedule.budget_for_full_looks(); budget && chosen.wish.wants_graph) {
        constexpr double kPercentWithMargin = 150;
        sampled.look.result.caveats.push_back(fmt::format(
            "It changes its mappings so often that reading its holders and lost blocks does not fit the budget. "
            "--budget {} would read them.",
            std::ceil(kPercentWithMargin * *budget)));
    }
    deliver(chosen, std::move(sampled), start);
}

void Looker::deliver(Case& chosen, SampledLook sampled, Instant start) {
    looks::Look& look = sampled.look;
    sampled.time = start + (now() - start) / 2;
    sampled.counters = std::exchange(chosen.counters, {});
    if (look.walk) {
        const Duration walking = std::clamp<Duration>(std::chrono::milliseconds(look.walk_ms), {}, now() - start);
        if (look.result.is_of_sample) sampled.time = start + walking / 2;  // a sample has no later blocks
        client_.take_look(chosen.wish.id,
                          {.time = start + walking / 2,
                           .look = {.subject = look.subject,
                                    .result = *std::exchange(look.walk, std::nullopt),
                                    .holdings_read = look.holdings_read,
                                    .is_first_of_helper = std::exchange(look.is_first_of_helper, false)},
                           .witnesses = sampled.witnesses});
    }
    client_.take_look(chosen.wish.id, sampled);
}

}  // namespace heaptap
