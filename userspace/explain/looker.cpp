#include "explain/looker.h"

#include <random>

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using census::Depth;

constexpr Duration kWishInterval = 100ms;
constexpr Duration kMinLookInterval = 350ms;
constexpr Duration kMaxLookInterval = 30s;
constexpr Duration kMaxLookTime = 5min;
constexpr Duration kRetryInterval = 5s;
constexpr Duration kMaxSavedTime = 5s;
constexpr int kMaxFailuresInARow = 3;

/// Uneven, so that looks cannot fall into step with a period of the process.
Duration pause_after(Duration age, int looks_in_age) {
    thread_local std::minstd_rand random;
    const Duration pause = std::clamp(age / looks_in_age, kMinLookInterval, kMaxLookInterval);
    return from_seconds(seconds(pause) * std::uniform_real_distribution(0.7, 1.3)(random));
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
    // A token bucket: looks take their share of the time, and can save a little.
    Instant rested = Instant::min();
    Instant graphs_rested = Instant::min();
    for (Instant next = now(); sleep_until(next);) {
        take_wishes();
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
        if (each.wish.wants_graph && each.failures == 0) look(each, Depth::Graph);
    }
    cases_.clear();
    const std::scoped_lock lock(mutex_);
    finished_ = true;
    changed_.notify_all();
}

// The keys of size classes are the same in a new helper, but those of findings may not be.
void Looker::make_room() {
    std::vector<Case*> helped;
    for (auto& [id, each] : cases_) {
        if (each.helper) helped.push_back(&each);
    }
    if (helped.empty() || (helped.size() < limits_.max_helpers && survey::has_descriptors_for_helper())) return;
    std::ranges::min(helped, {}, [](const Case* each) {
        return std::pair(each->wish.wants_graph, each->looked);
    })->helper.reset();
}

void Looker::look(Case& chosen, Depth depth) {
    using Cause = survey::LookError::Cause;
    const Instant start = chosen.looked = now();
    Sighting sighting{.witnesses = client_.witnesses_for(chosen.wish.id)};
    survey::LookOptions options{.depth = depth, .time_limit = kMaxLookTime, .cancel_when_readable = cancelled_.fd()};
    std::ranges::transform(sighting.witnesses, std::back_inserter(options.witnesses), &Witness::address);
    const auto fail = [&](const char* reason, bool for_good) {
        chosen.helper.reset();
        for_good |= ++chosen.failures == kMaxFailuresInARow;
        chosen.sizes_due = chosen.graph_due = for_good ? Instant::max() : now() + kRetryInterval;
        if (for_good) client_.take_failure(chosen.wish.id, reason);
    };
    try {
        if (!chosen.helper) {
            make_room();
            chosen.helper =
                std::make_unique<survey::CensusClient>(survey::Target{.pid = chosen.wish.pid,
                                                                      .debug_directories = limits_.debug_directories,
                                                                      .memory_limit = limits_.memory_limit});
        }
        sighting.look = chosen.helper->look(options);
    } catch (const survey::LookError& error) {
        if (error.cause() != Cause::Cancelled) fail(error.what(), error.cause() != Cause::Failed);
        return;
    } catch (const std::exception& error) {
        return fail(error.what(), false);
    }
    const Duration taken = now() - start;
    sighting.time = start + taken / 2;
    chosen.failures = 0;
    if (depth == Depth::Sizes) {
        chosen.sizes_due = start + std::max(pause_after(start - chosen.began, 48), taken * 3 / 2);
    } else {
        chosen.graph_due = start + std::max(2 * pause_after(start - chosen.began, 40), taken * 5 / 2);
    }
    client_.take_sighting(chosen.wish.id, sighting);
}

}  // namespace heaptap
