// Tells growth from churn, from a sawtooth and from a cache that has filled. docs/accuracy.md explains the rules.
#pragma once

#include <cstdint>
#include <span>

namespace heaptap {

struct Reading {
    double seconds = 0;
    double bytes = 0;
};

/// What the floor of a curve has done: the level that it never falls below again.
struct Course {
    enum class Shape : std::uint8_t {
        TooShort,
        Flat,      // or falling, or swinging by more than it gained
        Levelled,  // it rose for a while, and has stopped
        Step,      // it rose once, which may or may not happen again
        Growing,
    };

    Shape shape = Shape::TooShort;
    double gain = 0;
    double rate = 0;  // per second; for Step and Growing

    [[nodiscard]] bool grows() const { return shape == Shape::Growing; }
};

constexpr std::size_t kMinReadingsForCourse = 8;

/// The readings are in order of time, and about evenly spaced.
Course course_of(std::span<const Reading> all);

}  // namespace heaptap
