#pragma once

#include <vector>

namespace heaptap {

/// In JSON, a pair of numbers.
struct Reading {
    double seconds = 0;
    double bytes = 0;

    bool operator==(const Reading&) const = default;
};

/// In order of time. A failed reading is left out, never stored as 0.
using Series = std::vector<Reading>;

}  // namespace heaptap
