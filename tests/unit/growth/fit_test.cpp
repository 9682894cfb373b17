#include "growth/fit.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

#include "growth/series.h"

namespace heaptap {
namespace {

using Curve = std::function<double(double)>;
using Random = std::mt19937;

constexpr double kWatchSeconds = 30;

double between(Random& random, double low, double high) { return std::uniform_real_distribution(low, high)(random); }

/// At uneven times, as looks are.
Series readings_of(const Curve& level_at, Random& random, int count) {
    Series series;
    double time = 0;
    for (int index = 0; index < count; index++, time += kWatchSeconds / (count - 1) * between(random, 0.7, 1.3))
        series.push_back({time, level_at(time)});
    return series;
}

Fit fit_of(const Curve& level_at, unsigned seed = 0) {
    Random random(seed);
    return fit_growth(readings_of(level_at, random, 60)).value();
}

/// Each reading keeps `memory` of the one before: 0 is white noise, and 1 a random walk.
Curve noise(Random& random, double memory) {
    return [&random, memory, level = 0.0](double /*time*/) mutable {
        return level = level * memory + std::normal_distribution()(random);
    };
}

/// With two to two hundred periods in the watch, and any share of each spent rising.
Curve sawtooth(Random& random) {
    const double period = kWatchSeconds / std::exp(between(random, std::log(2), std::log(200)));
    const double phase = between(random, 0, 1);
    const double rising = std::min(1.0, between(random, 0.5, 1.5));
    return [=](double time) {
        const double part = std::fmod(time / period + phase, 1);
        return 10 * (part <= rising ? part / rising : (1 - part) / (1 - rising));
    };
}

struct Family {
    const char* name;
    std::function<Curve(Random&)> make;
};

class FitErrors : public testing::TestWithParam<Family> {};

// docs/accuracy.md gives the rates that this prints.
TEST_P(FitErrors, UnderOneInAHundredGrowsAndNineIntervalsInTenCoverTheTruth) {
    constexpr int kTrials = 2000;
    for (const int count : {3, 4, 5, 6, 8, 9, 10, 11, 12, 16, 24, 40, 60}) {
        Random random(count);
        int false_growth = 0;
        int covered = 0;
        for (int trial = 0; trial < kTrials; trial++) {
            false_growth += fit_growth(readings_of(GetParam().make(random), random, count)).value().rises() ? 1 : 0;
            const double leak = trial % 2 == 0 ? 0 : std::exp(between(random, -4, 3));
            const Curve curve = GetParam().make(random);
            const Rate rate =
                fit_growth(readings_of([&](double time) { return curve(time) + leak * time; }, random, count))->rate;
            covered += rate.low <= leak + 1e-9 && leak - 1e-9 <= rate.high ? 1 : 0;
        }
        std::printf("%2d readings: %.2f%% grow, %.1f%% covered\n", count, 100.0 * false_growth / kTrials,
                    100.0 * covered / kTrials);
        EXPECT_LT(false_growth, kTrials / 100) << count;
        EXPECT_GE(covered, kTrials * 9 / 10) << count;
    }
}

INSTANTIATE_TEST_SUITE_P(Of, FitErrors,
                         testing::Values(Family{"WhiteNoise", [](Random& random) { return noise(random, 0); }},
                                         Family{"SlowNoise", [](Random& random) { return noise(random, 0.97); }},
                                         Family{"RandomWalks", [](Random& random) { return noise(random, 1); }},
                                         Family{"Sawteeth", sawtooth}),
                         [](const auto& test) { return test.param.name; });

void expect_growth(const Fit& fit, double rate, double margin) {
    EXPECT_TRUE(fit.rises());
    EXPECT_NEAR(fit.rate.value, rate, margin);
    EXPECT_GT(fit.rate.low, 0);
}

TEST(Fit, TwoReadingsAreTooFewAndThreeExactOnesSuffice) {
    EXPECT_FALSE(fit_growth(Series{{0, 0}, {10, 1000}}));
    EXPECT_FALSE(fit_growth(Series{{1, 0}, {1, 5}, {1, 10}}));
    expect_growth(fit_growth(Series{{0, 0}, {10, 1000}, {25, 2510}}).value(), 100, 1);
}

TEST(Fit, ALeakUnderASawtoothOrASpikeGrowsAtItsOwnRate) {
    for (unsigned seed = 0; seed < 50; seed++) {
        SCOPED_TRACE(seed);
        expect_growth(fit_of([](double time) { return time + 2 * std::fmod(time, 1.3); }, seed), 1, 0.15);
        expect_growth(fit_of([](double time) { return time + (time > 11 && time < 13 ? 1000 : 0); }, seed), 1, 0.1);
    }
}

TEST(Fit, ALeakUnderASlowTideGrowsAndTheTideAloneHidesLittle) {
    Random random;
    const auto tide = [](double time) { return 10 * std::abs(std::fmod(time, 6) - 3); };
    const Series leaking = readings_of([&](double time) { return tide(time) + time; }, random, 250);
    expect_growth(fit_growth(leaking).value(), 1, 0.1);
    EXPECT_LT(fit_growth(readings_of(tide, random, 250))->hidden_rate(), 0.5);
}

TEST(Fit, ALookThatMissesTheBlockChangesNothing) {
    for (const double slip : {5.0, 15.0, 27.0})
        expect_growth(fit_of([&](double time) { return time >= slip && time < slip + 0.35 ? 0 : 100 + time; }), 1,
                      0.05);
}

TEST(Fit, BurstsAndDoublingsAreGrowth) {
    for (unsigned seed = 0; seed < 50; seed++) {
        SCOPED_TRACE(seed);
        expect_growth(fit_of([&](double time) { return 5 * std::floor((time + seed / 10.0) / 5); }, seed), 1, 0.2);
        expect_growth(fit_of([&](double time) { return time + (time > 5 + seed * 0.4 ? 20 : 0); }, seed), 1.4, 0.45);
    }
    EXPECT_TRUE(fit_of([](double time) { return std::exp2(std::floor(std::log2(time * 1.3 + 1))); }).rises());
}

TEST(Fit, AFewReadingsThatAllRiseAtAnUnevenPaceAreGrowth) {
    const Series uneven{{0, 4},     {0.4, 16},  {0.7, 29},  {1.2, 45},   {1.9, 66},  {2.8, 97},
                        {4.2, 143}, {6.2, 210}, {9.2, 245}, {13.6, 291}, {18.3, 339}};
    expect_growth(fit_growth(uneven).value(), 17, 3);
}

TEST(Fit, ACacheThatHasFilledHidesLittle) {
    const Fit filled = fit_of([](double time) { return std::min(time, 12.0); });
    EXPECT_FALSE(filled.rises());
    EXPECT_EQ(filled.hidden_rate(), 0);
    EXPECT_NEAR(filled.seconds, kWatchSeconds / 2, 2);
    EXPECT_FALSE(fit_of([](double time) { return std::min(time, 20.0); }).rises());
}

TEST(Fit, AStepOrAFallIsNoGrowthButCouldHideALeak) {
    const Fit step = fit_of([](double time) { return time > 12 ? 30 : 0; });
    EXPECT_FALSE(step.rises());
    EXPECT_GT(step.hidden_rate(), 1);
    const Fit fall = fit_of([](double time) { return -time; });
    EXPECT_TRUE(fall.falls());
    EXPECT_NEAR(fall.hidden_rate(), 1, 0.01);
}

TEST(Fit, ALeakBesideOneEarlyStepGrowsAtItsOwnRate) {
    for (const double step_time : {1.0, 6.0, 12.0}) {
        const Fit fit = fit_of([&](double time) { return time + (time > step_time ? 500 : 0); });
        EXPECT_TRUE(fit.rises()) << step_time;
        EXPECT_NEAR(fit.rate.value, 1, 0.01) << step_time;
    }
}

TEST(Fit, ARateThatHasChangedIsThePresentOne) {
    const Fit late = fit_of([](double time) { return std::max(0.0, time - 14); });
    expect_growth(late, 1, 0.1);
    EXPECT_FALSE(late.slowing);
    const Fit warming = fit_of([](double time) { return 1 - std::exp(-time / 45); });
    expect_growth(warming, std::exp(-0.5) / 45, 0.001);
    EXPECT_TRUE(warming.slowing);
    EXPECT_FALSE(fit_of([](double time) { return time; }).slowing);
}

TEST(Series, StaysBoundedAndEvenlySpread) {
    Series series;
    for (int time = 0; time < 1000; time++) append(series, {static_cast<double>(time), 1}, 50);
    ASSERT_EQ(series.size(), 50U);
    EXPECT_EQ(seconds_of(series), 999);
    for (std::size_t index = 1; index < series.size(); index++)
        EXPECT_LT(series[index].seconds - series[index - 1].seconds, 45);
    append(series, {2000, 1}, 50);
    EXPECT_GE(series.front().seconds, 2000 - kMaxSecondsOfSeries);
}

}  // namespace
}  // namespace heaptap
