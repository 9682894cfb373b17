#pragma once

#include <vector>

namespace heaptap {

/// In JSON, a pair of numbers.
struct Reading {
    double seconds = 0;
    double bytes = 0;

    bool operator==(const Reading&) const = default;
};

/// In order of time. A reading that could not be taken is left out, and is never 0.
using Series = std::vector<Reading>;

}  // namespace heaptap
