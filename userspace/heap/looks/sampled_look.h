#pragma once

#include <map>
#include <vector>

#include "heap/looks/look.h"
#include "heap/looks/witness.h"

namespace heaptap {

/// One look at a process, with the witnesses that it was asked about.
struct SampledLook {
    Instant time;
    looks::Look look;
    std::vector<Witness> witnesses;               // in the order of `look.result.witnesses`
    census::Depth wanted = census::Depth::Sizes;  // the look may have reached a lesser depth
    /// The kernel's count of the process's anonymous, swapped and hugetlb bytes, as read since the previous look.
    std::vector<std::pair<Instant, Bytes>> counters;

    /// Whether the memory at the witness's address can still be the memory that was sampled.
    [[nodiscard]] bool confirms(std::size_t witness) const;
    /// Whether the sampled memory is certainly gone.
    [[nodiscard]] bool refutes(std::size_t witness) const;
};

/// Whether the witness is neither from the start of the watch, which is oversampled, nor so recent that it may be one
/// of a cache's latest entries.
bool has_lasted(const Witness& witness, Instant start, Instant time);

/// A table that doubles moves from size to size, so all blocks from this size on are one class.
constexpr Bytes kLargeSizeClass = 32 << 10;
/// The upper bound of the block's size class, or kLargeSizeClass.
Bytes size_class_of(Bytes block_bytes);

struct SizeClassTotal {
    census::Amount amount;
    Bytes runtime_bytes = 0;  // the part that is in a runtime's heap
    Bytes untouched_bytes = 0;
};
/// For a look at Depth::Sizes.
std::map<Bytes, SizeClassTotal> size_classes_of(const census::Result& result);

}  // namespace heaptap
