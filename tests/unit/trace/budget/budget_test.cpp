#include "trace/budget/budget.h"

#include <gtest/gtest.h>

#include "trace/budget/prices.h"
#include "trace/budget/window_log.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using Action = Budget::Decision::Action;

constexpr double kRatio = 0.02;

struct Simulated {
    double cost_share = 0;  // of the time, while its probes are in place
    double cpus = 1;
    Duration closing_time = 1ms;
    Duration placing_time{};

    Usage usage;
    bool open = false;
    bool given_up = false;
    int openings = 0;
    int windows = 0;  // openings whose probes were all placed
    std::optional<Instant> placed_at;
    Instant traps_until;
    Duration alarm{};
};

/// Asks the budget as the governor does: every 50 ms, and when an alarm goes off.
class Host {
  public:
    explicit Host(const BudgetLimits& limits = {.ratio = kRatio, .cpus = 2, .expected_tail = 1ms})
        : budget_(limits, time_, 1) {}

    Simulated& add(const Simulated& process, double cpu_share = 1) {
        const SwitchId trace{static_cast<TraceId>(processes_.size())};
        budget_.add(trace, time_, cpu_share, {});
        return processes_[trace] = process;
    }

    void run(Duration length) {
        for (const Instant end = time_ + length; time_ < end;) {
            time_ += kStep;
            bool alarmed = (time_ - Instant{}) % 50ms == Duration::zero();
            for (auto& [trace, process] : processes_) {
                process.usage.cpu += from_seconds(seconds(kStep) * process.cpus);
                if (process.open || time_ <= process.traps_until)
                    process.usage.cost += from_seconds(seconds(kStep) * process.cost_share);
                alarmed |= process.open && (process.usage.cost >= process.alarm || is_placed_now(process));
            }
            if (alarmed) govern();
        }
    }

    [[nodiscard]] const std::map<SwitchId, Simulated>& processes() const { return processes_; }
    Budget& budget() { return budget_; }

  private:
    static constexpr Duration kStep = 1ms;

    [[nodiscard]] bool is_placed_now(const Simulated& process) const {
        return process.open && process.placed_at && time_ >= *process.placed_at;
    }

    void govern() {
        for (auto& [trace, process] : processes_) {
            if (!process.given_up) budget_.observe(trace, time_, process.usage);
        }
        for (const auto& [trace, action] : budget_.decide(time_)) {
            Simulated& process = processes_.at(trace);
            process.open = action == Action::Open;
            process.openings += process.open ? 1 : 0;
            process.given_up = action == Action::GiveUp;
            if (process.open) process.placed_at = time_ + process.placing_time;
            if (action == Action::Close) process.traps_until = time_ + process.closing_time;
        }
        for (auto& [trace, process] : processes_) {
            if (is_placed_now(process)) {
                budget_.note_placed(trace);
                process.placed_at.reset();
                process.windows++;
            }
            if (process.open) process.alarm = process.usage.cost + budget_.allowance(trace);
        }
    }

    Instant time_{1h};
    Budget budget_;
    std::map<SwitchId, Simulated> processes_;
};

double share(const Simulated& process, Duration length) { return seconds(process.usage.cost) / seconds(length); }

TEST(Budget, ABusyProcessPaysNearlyTheBudgetAndNoMore) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.6});
    host.run(60s);
    EXPECT_LE(share(process, 60s), kRatio);
    EXPECT_GT(share(process, 60s), kRatio * 0.65);
    EXPECT_NEAR(process.openings, 60, 15);
}

TEST(Budget, UnderOnePercentWindowsTouchFewerThanOneRequestInAThousand) {
    // Traps make a request five times as long.
    constexpr double kCostShare = 0.8;
    Host host({.ratio = 0.01, .cpus = 2, .expected_tail = 1ms});
    const Simulated& process = host.add({.cost_share = kCostShare});
    host.run(60s);
    const double share_of_requests = share(process, 60s) * (1 - kCostShare) / kCostShare;
    EXPECT_LT(share_of_requests, 0.001);
    EXPECT_GT(process.openings, 30);
}

TEST(Budget, AQuietProcessIsTracedWithoutABreak) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.01, .cpus = 0.05});
    host.run(120s);
    EXPECT_TRUE(process.open);
    EXPECT_EQ(process.openings, 1);
}

TEST(Budget, AQuietProcessThatTurnsBusyCannotSpendItsQuietHour) {
    Host host;
    Simulated& process = host.add({});
    host.run(300s);
    process.cost_share = 0.9;
    host.run(1s);
    EXPECT_LE(process.usage.cost, 10 * 20ms);
    host.run(59s);
    EXPECT_LE(share(process, 60s), kRatio);
}

TEST(Budget, AProcessOnManyCpusMayPayItsShareOfThem) {
    Host host({.ratio = kRatio, .cpus = 16, .expected_tail = 1ms});
    const Simulated& process = host.add({.cost_share = 4, .cpus = 8});
    host.run(60s);
    EXPECT_LE(share(process, 60s), 8 * kRatio);
    EXPECT_GT(share(process, 60s), 5 * kRatio);
}

TEST(Budget, AQuotaBelowOneCpuShrinksTheBudget) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.15, .cpus = 0.25}, 0.25);
    host.run(60s);
    EXPECT_LE(share(process, 60s), kRatio * 0.25);
    EXPECT_GT(process.openings, 10);
}

TEST(Budget, TwoHundredBusyProcessesShareTheHostsCapsAndAllGetATurn) {
    Host host({.ratio = kRatio, .cpus = 8, .expected_tail = 1ms});
    for (int count = 0; count < 200; count++) host.add({.cost_share = 0.5, .cpus = 0.04});
    host.budget().set_growing({TraceId{7}}, true);
    host.run(60s);
    double total = 0;
    int openings = 0;
    for (const auto& [trace, process] : host.processes()) {
        total += share(process, 60s);
        openings += process.openings;
        EXPECT_GT(process.openings, 0) << raw(trace.trace);
    }
    EXPECT_LE(total, 8 * kRatio);
    EXPECT_LE(2 * openings, Budget::kToggleBurst * 2 + Budget::kTogglesPerSecond * 60);
    EXPECT_GT(host.processes().at({TraceId{7}}).openings, 2 * openings / 200);
}

TEST(Budget, SlowClosingMakesWindowsRarer) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.6, .closing_time = 100ms});
    host.run(300s);
    EXPECT_LE(share(process, 300s), kRatio);
    EXPECT_FALSE(process.given_up);
    EXPECT_LT(process.openings, 45);
}

TEST(Budget, GivesUpWhereClosingTakesFarTooLong) {
    Host host({.ratio = kRatio, .cpus = 2, .expected_tail = 20ms, .closes_at_once = false});
    const Simulated& process = host.add({.cost_share = 0.6, .closing_time = 1500ms});
    host.run(60s);
    EXPECT_TRUE(process.given_up);
    EXPECT_EQ(process.openings, 1);
}

TEST(Budget, OneStalledClosingIsRepaidAndForgotten) {
    Host host;
    Simulated& process = host.add({.cost_share = 0.8, .closing_time = 800ms});
    host.run(1s);
    process.closing_time = 1ms;
    host.run(59s);
    EXPECT_FALSE(process.given_up);
    EXPECT_LE(share(process, 60s), kRatio);
    EXPECT_GT(process.windows, 10);
}

TEST(Budget, SlowPlacingMakesWindowsRarerAndWastesNone) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.8, .placing_time = 100ms});
    host.run(60s);
    EXPECT_LE(share(process, 60s), kRatio);
    EXPECT_GE(process.windows, 8);
    EXPECT_GE(process.windows, process.openings - 1);
}

TEST(Budget, APlacingThatNeverEndsIsCutShort) {
    Host host;
    const Simulated& process = host.add({.cost_share = 0.8, .placing_time = 1h});
    host.run(60s);
    EXPECT_LE(share(process, 60s), kRatio);
}

TEST(Prices, HaveTheLevelOfTheLowestRecentMeasurementAndTheProportionsOfAll) {
    Prices prices;
    prices.add({.emulated = 1000ns, .stepped = 4000ns, .return_trap = 1200ns, .round_trip = 900ns});
    prices.add({.emulated = 3000ns, .stepped = 16000ns, .return_trap = 3600ns, .round_trip = 3100ns});
    EXPECT_EQ(prices.current().emulated, 1000ns);
    EXPECT_EQ(prices.current().stepped, 5000ns);
    EXPECT_EQ(prices.current().return_trap, 1200ns);
    EXPECT_EQ(prices.current().round_trip, 1000ns);

    for (std::size_t count = 0; count < Prices::kMeasurementsKept; count++) prices.add({.emulated = 2000ns});
    EXPECT_EQ(prices.current().emulated, 2000ns);
    EXPECT_EQ(prices.current().round_trip, 0ns);
}

TEST(WindowLog, TheBusyEndOfALongWindowStandsForTheGap) {
    const Instant start{1h};
    WindowLog log;
    log.open(start, {});
    log.checkpoint(start + 9s, {.cost = 1ms, .cpu = 100ms});
    log.checkpoint(start + 9500ms, {.cost = 1ms, .cpu = 105ms});
    const WindowEnd end = log.close(start + 9550ms, {.cost = 31ms, .cpu = 155ms});
    EXPECT_EQ(end.cohort_start, start + 9500ms);
    EXPECT_EQ(end.cohort_length, 20ms);
    EXPECT_EQ(log.gap_length({.cost = 32ms, .cpu = 1156ms}), 1s);
}

}  // namespace
}  // namespace heaptap
