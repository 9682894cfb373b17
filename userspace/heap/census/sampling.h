// Which blocks a look takes when the heap has too many for its memory limit. The choice depends on a block's address
// and size alone, so every look takes the same blocks, and the difference between two looks is nearly free of noise.
#pragma once

#include <map>

#include "heap/census/groups.h"

namespace heaptap::census {

/// The number of blocks in each size class, by its largest size.
using ClassCounts = std::map<std::uint64_t, std::uint64_t>;

class Sampling {
  public:
    /// Chooses so that about `max_blocks` at most are taken. It keeps the present choices where it can.
    void plan(const ClassCounts& counts, std::uint64_t max_blocks);

    /// One in this many blocks of the size is taken. It is a power of two.
    [[nodiscard]] std::uint32_t interval_of(std::uint64_t stride) const {
        const auto planned = intervals_.find(size_class_of(stride));
        return planned == intervals_.end() ? 1 : planned->second;
    }
    static bool takes(std::uint64_t address, std::uint32_t interval) {
        return (raw(key_of(kOtherKey, address)) >> 32U & (interval - 1)) == 0;
    }

  private:
    std::map<std::uint64_t, std::uint32_t> intervals_;
};

}  // namespace heaptap::census
