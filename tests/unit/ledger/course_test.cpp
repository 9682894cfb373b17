#include "ledger/course.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace heaptap {
namespace {

using Shape = Course::Shape;

/// Thirty seconds of readings at uneven times.
Course course_with(unsigned seed, const std::function<double(double)>& level_at) {
    std::mt19937 random(seed);
    std::vector<Reading> readings;
    for (int index = 0; index < 60; index++) {
        const double time = 0.5 * index + std::uniform_real_distribution(0.0, 0.3)(random);
        readings.push_back({time, level_at(time)});
    }
    return course_of(readings);
}

TEST(Course, NoSawtoothGrowsWhateverItsPeriodAndPhase) {
    for (unsigned seed = 0; seed < 1000; seed++) {
        std::mt19937 random(seed);
        const double period = std::exp(std::uniform_real_distribution(-2.0, 3.0)(random));
        const double phase = std::uniform_real_distribution(0.0, period)(random);
        EXPECT_FALSE(course_with(seed, [&](double time) { return std::fmod(time + phase, period); }).grows())
            << period << ' ' << phase;
    }
}

TEST(Course, NoiseDoesNotGrow) {
    for (unsigned seed = 0; seed < 1000; seed++) {
        std::mt19937 random(seed);
        double queue = 0;
        EXPECT_FALSE(
            course_with(seed, [&](double /*time*/) { return queue = queue / 2 + std::normal_distribution()(random); })
                .grows())
            << seed;
    }
}

TEST(Course, ALeakUnderASawtoothOrASpikeGrowsAtItsOwnRate) {
    for (unsigned seed = 0; seed < 50; seed++) {
        EXPECT_NEAR(course_with(seed, [](double time) { return time + 5 * std::fmod(time, 1.3); }).rate, 1, 0.15);
        EXPECT_NEAR(course_with(seed, [](double time) { return time + (time > 11 && time < 13 ? 1000 : 0); }).rate, 1,
                    0.1);
    }
}

TEST(Course, ALookThatMissesTheBlockChangesNothing) {
    for (const double slip : {5.0, 15.0, 28.5}) {
        const Course course =
            course_with(1, [&](double time) { return time >= slip && time < slip + 0.5 ? 0 : 100 + time; });
        EXPECT_TRUE(course.grows()) << slip;
        EXPECT_NEAR(course.rate, 1, 0.05) << slip;
    }
}

TEST(Course, BurstsAndDoublingsAreGrowth) {
    for (unsigned seed = 0; seed < 50; seed++) {
        const Course bursts = course_with(seed, [&](double time) { return 5 * std::floor((time + seed / 10.0) / 5); });
        EXPECT_TRUE(bursts.grows());
        EXPECT_NEAR(bursts.rate, 1, 0.2);
        EXPECT_TRUE(
            course_with(seed, [&](double time) { return std::exp2(std::floor(std::log2(time + 1 + seed / 25.0))); })
                .grows())
            << seed;
    }
}

TEST(Course, ACacheThatFillsAndASingleStepAreNot) {
    EXPECT_EQ(course_with(0, [](double time) { return std::min(time, 20.0); }).shape, Shape::Levelled);
    EXPECT_EQ(course_with(0, [](double time) { return 1 - std::exp(-time / 4); }).shape, Shape::Levelled);
    EXPECT_EQ(course_with(0, [](double time) { return time > 12 ? 1 : 0; }).shape, Shape::Step);
    EXPECT_EQ(course_with(0, [](double time) { return -time; }).shape, Shape::Flat);
}

TEST(Course, ALeakThatBeganLateHasItsPresentRate) {
    EXPECT_NEAR(course_with(0, [](double time) { return std::max(0.0, time - 15); }).rate, 1, 0.1);
}

}  // namespace
}  // namespace heaptap
