#include "heap/looks/look_schedule.h"

#include <gmock/gmock.h>

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using census::Depth;

struct Watch {
    int quick_looks = 0;
    int full_looks = 0;
    double cpu_share = 0;
    double cost_ratio = 0;
    Duration length{};
};

/// A full look takes five times as much of everything as a quick one. A look that is short of allowance takes longer.
Watch simulate(Duration quick_time, Duration quick_cost, Duration length = 30s) {
    const Instant start{1h};
    LookSchedule schedule({.budget = 0.01}, Depth::Graph, start);
    Watch watch;
    Instant time = start;
    Duration cpu{};
    Duration cost{};
    const auto look = [&](Depth depth) {
        const int factor = depth == Depth::Sizes ? 1 : 5;
        const LookAllowance allowance = schedule.allowance(time).value();
        const Duration taken = std::max(
            factor * quick_time, from_seconds((seconds(factor * quick_cost) - allowance.seconds) / allowance.rate));
        schedule.note(depth, {time, taken, factor * quick_time, factor * quick_cost}, 1);
        (depth == Depth::Sizes ? watch.quick_looks : watch.full_looks)++;
        time += taken;
        cpu += factor * quick_time;
        cost += factor * quick_cost;
    };
    while (true) {
        const Depth depth = schedule.due(Depth::Graph) < schedule.due(Depth::Sizes) ? Depth::Graph : Depth::Sizes;
        if (schedule.due(depth) >= start + length) break;
        time = std::max(time, schedule.due(depth));
        look(depth);
    }
    time = std::max(time, start + length);
    if (schedule.wants_last(Depth::Graph, time)) look(Depth::Graph);
    watch.length = time - start;
    watch.cpu_share = seconds(cpu) / seconds(time - start);
    watch.cost_ratio = seconds(cost) / seconds(time - start);
    return watch;
}

TEST(LookSchedule, ASmallHeapGetsManyLooksForLittleCpuTime) {
    for (const Duration quick_time : {1ms, 5ms, 20ms, 40ms}) {
        const Watch watch = simulate(quick_time, 0s);
        EXPECT_GE(watch.quick_looks + watch.full_looks, 16);
        EXPECT_GE(watch.full_looks, 5);
        EXPECT_LT(watch.cpu_share, 0.08);
    }
}

TEST(LookSchedule, ALargeHeapStillGetsTheLooksThatAVerdictNeeds) {
    const Watch watch = simulate(1s, 0s);
    EXPECT_GE(watch.quick_looks + watch.full_looks, 5);
    EXPECT_GE(watch.full_looks, 2);
}

TEST(LookSchedule, TheSecondOfTwoSlowFullLooksDoesNotWaitForTheEndOfTheWatch) {
    const Watch watch = simulate(2800ms, 0s);
    EXPECT_EQ(watch.full_looks, 2);
    EXPECT_GE(watch.quick_looks, 2);
    EXPECT_LT(watch.length, 30s + 14s / 2);
}

TEST(LookSchedule, QuickLooksAloneAreEnoughForAFitInThirtySeconds) {
    for (const Duration time : {5ms, 150ms, 1000ms}) {
        const Instant start{1h};
        LookSchedule schedule({.budget = 0.01}, Depth::Sizes, start);
        int looks = 0;
        for (; schedule.due(Depth::Sizes) < start + 30s; looks++)
            schedule.note(Depth::Sizes, {schedule.due(Depth::Sizes), time, time, 1ms}, 1);
        EXPECT_GE(looks, 8);
    }
}

TEST(LookSchedule, LooksNeverCostMoreThanHalfOfTheBudget) {
    for (const Duration cost : {1ms, 8ms, 40ms, 200ms}) {
        for (const Duration length : {30s, 600s}) {
            const Watch watch = simulate(100ms, cost, length);
            EXPECT_LE(watch.cost_ratio, 0.005);
            // At 40 ms, one full look would take 50 s.
            EXPECT_EQ(watch.full_looks >= 2, cost < 40ms);
            EXPECT_GE(watch.quick_looks, cost == 40ms ? 3 : 1);
        }
    }
}

TEST(LookSchedule, NamesABudgetThatAffordsTheFullLooksThatItLeavesOut) {
    const auto after_quick_look = [](double budget) {
        LookSchedule schedule({.budget = budget}, Depth::Graph, Instant{1h});
        schedule.note(Depth::Sizes, {Instant{1h}, 1s, 1s, 100ms}, 1);
        return schedule;
    };
    const LookSchedule poor = after_quick_look(0.01);
    EXPECT_EQ(poor.due(Depth::Graph), Instant::max());
    EXPECT_FALSE(poor.wants_last(Depth::Graph, Instant{2h}));
    EXPECT_LT(after_quick_look(poor.budget_for_full_looks().value() * 1.01).due(Depth::Graph), Instant{1h + 30s});
}

}  // namespace
}  // namespace heaptap
