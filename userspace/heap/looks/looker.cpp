#include "heap/looks/looker.h"

#include <random>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using census::Depth;

constexpr Duration kWishInterval = 100ms;
constexpr Duration kMinLookInterval = 400ms;
constexpr Duration kMaxLookInterval = 30s;
constexpr Duration kMaxLookTime = 5min;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kMaxSavedTime = 5s;
constexpr int kMaxDoublingsOfRetry = 6;
constexpr int kLooksForFirstVerdict = 8;
constexpr std::size_t kMaxCountersKept = 256;

/// Randomised, so that looks cannot fall into step with periodic behaviour of the process.
Duration pause_after(Duration age) {
    constexpr int kLooksInAge = 200;
    thread_local std::minstd_rand random;
    const Duration pause = std::clamp(age / kLooksInAge, kMinLookInterval, kMaxLookInterval);
    return from_seconds(seconds(pause) * std::uniform_real_distribution(0.7, 1.3)(random));
}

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

// Returns whether to go on.
bool Looker::sleep_until(Instant time) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_until(lock, time, [this] { return finishing_; });
}

void Looker::take_wishes() {
    std::map<std::uint32_t, Case> wanted;
    for (const LookWish& wish : client_.look_wishes()) {
        auto known = cases_.extract(wish.id);
        Case& each = wanted[wish.id] = known ? std::move(known.mapped()) : Case{.began = now(), .sizes_due = now()};
        if (wish.wants_graph && !each.wish.wants_graph) each.began = each.sizes_due = each.graph_due = now();
        each.wish = wish;
    }
    cases_ = std::move(wanted);
}

Looker::Choice Looker::next_look(Instant graphs_rested) {
    Choice sizes{.depth = Depth::Sizes};
    Choice graph{.depth = Depth::Graph};
    for (auto& [id, each] : cases_) {
        if (each.sizes_due < sizes.due) sizes = {&each, Depth::Sizes, each.sizes_due};
        if (each.wish.wants_graph && each.graph_due < graph.due) graph = {&each, Depth::Graph, each.graph_due};
    }
    graph.due = std::max(graph.due, graphs_rested);
    return graph.due < sizes.due ? graph : sizes;
}

void Looker::work() {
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
        // A verdict needs many quick looks, so the full ones get half of the time at most.
        if (depth == Depth::Graph) graphs_rested = now() + (now() - start);
        const auto earns = [this](Duration time) { return from_seconds(seconds(time) / limits_.time_share); };
        rested = std::max(rested, start - earns(kMaxSavedTime)) + earns(now() - start);
    }
    take_wishes();
    for (auto& [id, each] : cases_) {
        if (each.failures > 0 || wait_readable({cancelled_.fd()}, Duration::zero())) continue;
        look(each, Depth::Sizes);
        if (each.wish.wants_graph && each.failures == 0 && each.graph_failures == 0) look(each, Depth::Graph);
    }
    cases_.clear();
    const std::scoped_lock lock(mutex_);
    finished_ = true;
    changed_.notify_all();
}

void Looker::read_counters() {
    if (now() < counters_due_) return;
    counters_due_ = now() + pause_after({});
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
    chosen.graph_due = std::max(chosen.graph_due, again);
    if (for_good || chosen.failures > 0) chosen.sizes_due = again;
    client_.take_failure(chosen.wish.id, reason, for_good);
}

// Ends one helper if there are too many. Prefers one that takes only quick looks: in a new helper the keys of size
// classes stay the same, but those of findings may not.
void Looker::make_room() {
    std::vector<Case*> helped;
    for (auto& [id, each] : cases_) {
        if (each.helper) helped.push_back(&each);
    }
    if (helped.empty() || (helped.size() < limits_.max_helpers && looks::has_descriptors_for_helper())) return;
    std::ranges::min(helped, {}, [](const Case* each) {
        return std::pair(each->wish.wants_graph, each->looked);
    })->helper.reset();
}

void Looker::look(Case& chosen, Depth depth) {
    using Cause = looks::LookError::Cause;
    const Instant start = chosen.looked = now();
    SampledLook sampled{
        .witnesses = client_.witnesses_for(chosen.wish.id), .wanted = depth, .is_first_of_helper = !chosen.helper};
    looks::LookOptions options{.depth = depth,
                               .time_limit = kMaxLookTime,
                               .cancel_when_readable = cancelled_.fd(),
                               .progress = [this](std::string_view /*stage*/, double /*share*/) { read_counters(); }};
    std::ranges::transform(sampled.witnesses, std::back_inserter(options.witnesses), &Witness::address);
    try {
        if (!chosen.helper) {
            make_room();
            chosen.helper =
                std::make_unique<looks::CensusClient>(looks::Target{.pid = chosen.wish.pid,
                                                                    .debug_directories = limits_.debug_directories,
                                                                    .memory_limit = limits_.memory_limit});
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
    const Duration taken = now() - start;
    sampled.time = start + taken / 2;
    sampled.counters = std::exchange(chosen.counters, {});
    chosen.failures = 0;
    // A look can make the process wait for its mmap lock, so pause longer once there are enough looks for a verdict.
    const int rest = chosen.quick_looks < kLooksForFirstVerdict ? 2 : 10;
    const Duration work = std::chrono::milliseconds(sampled.look.cpu_ms);
    if (depth == Depth::Sizes) {
        chosen.quick_looks++;
        chosen.sizes_due = start + std::max({pause_after(start - chosen.began), taken * 3 / 2, work * rest});
    } else {
        chosen.graph_failures = 0;
        const bool fell_short = sampled.look.result.depth != Depth::Graph;
        chosen.graph_due =
            start + std::max({4 * pause_after(start - chosen.began), taken * 5 / 2, work * (fell_short ? 40 : rest)});
    }
    client_.take_look(chosen.wish.id, sampled);
}

}  // namespace heaptap
