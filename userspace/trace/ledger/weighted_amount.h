#pragma once

#include <cstdint>

#include "bpf/core/abi.h"

namespace heaptap {

struct TrackedBlock {
    std::uint64_t address = 0;
    block_entry entry{};
};

/// The blocks and bytes that some samples stand for. Doubles are exact for whole numbers up to 8 PiB.
struct WeightedAmount {
    double blocks = 0;
    double bytes = 0;
    double variance = 0;  // of `bytes`

    static WeightedAmount of(const block_entry& block) {
        const auto weight = static_cast<double>(block_weight(&block));
        return {.blocks = static_cast<double>(block_count(&block)) / double{BLOCK_COUNT_UNIT},
                .bytes = weight,
                .variance = weight * (weight - static_cast<double>(block.size))};
    }

    WeightedAmount& operator+=(const WeightedAmount& other) {
        blocks += other.blocks;
        bytes += other.bytes;
        variance += other.variance;
        return *this;
    }
    WeightedAmount& operator-=(const WeightedAmount& other) {
        return *this += {-other.blocks, -other.bytes, -other.variance};
    }
};

}  // namespace heaptap
