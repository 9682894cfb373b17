#pragma once

#include <functional>

#include "base/clock.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// A sample that says which stack put memory at an address. A census then tells which finding that memory belongs to.
struct Witness {
    std::uint64_t address = 0;
    std::uint64_t size = 0;  // as requested by the allocation; 0 if unknown
    /// The bytes that the sample represents, discounted for doubt. It only ranks stacks: sizes come from the census.
    double weight = 0;
    SiteId site{};
    SampleOrigin origin = SampleOrigin::Allocation;
    Instant born;
};

using StackOf = std::function<Stack(SiteId)>;
using ThreadOf = std::function<std::optional<std::string>(SiteId)>;

}  // namespace heaptap
