// Picks the stack responsible for some memory, by a weighted vote among its samples.
#pragma once

#include "callers/callers.h"

namespace heaptap {

/// Samples of pages that stand for less of a finding's gain than this do not name it.
constexpr double kMinShareOfGain = 0.1;

struct Vote {
    const Stack* stack = nullptr;
    double weight = 0;
    std::uint64_t samples = 0;
};

struct Election {
    std::size_t winner = 0;  // an index into the votes: the most typical stack of the caller that won
    double weight = 0;       // the winning caller's total
    double share = 0;
    std::uint64_t samples = 0;
    std::uint64_t all_samples = 0;
    std::optional<std::uint32_t> common_frames;  // as in a Finding
};

/// Pools votes by the first function of the program's own code, or else by caller. Empty if no vote has any weight.
std::optional<Election> elect(const Snapshot& snapshot, CallerIndex& callers, const std::vector<Vote>& votes,
                              Role skipped);

Confidence confidence_in(double share, std::uint64_t samples);

}  // namespace heaptap
