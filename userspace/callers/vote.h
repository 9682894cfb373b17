// The one vote on which code some memory comes from.
#pragma once

#include "callers/callers.h"

namespace heaptap {

struct Vote {
    const Stack* stack = nullptr;
    double weight = 0;
    std::uint64_t samples = 0;
};

struct Election {
    std::size_t winner = 0;  // an index into the votes: the most typical stack of the caller that won
    double weight = 0;       // of that caller
    double share = 0;
    std::uint64_t samples = 0;
    std::uint64_t all_samples = 0;
    std::optional<std::uint32_t> common_frames;  // as in a Finding
};

/// Stacks vote together if they have the same function of the program's own code, or failing that the same caller.
/// Empty if no vote has any weight.
std::optional<Election> elect(const Snapshot& snapshot, CallerIndex& callers, const std::vector<Vote>& votes,
                              Role skipped);

Confidence confidence_in(double share, std::uint64_t samples);

}  // namespace heaptap
