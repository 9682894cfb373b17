#pragma once

#include <functional>

#include "base/clock.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// A sample that says which stack put memory at an address. A census then tells which finding that memory belongs to.
struct Witness {
    std::uint64_t address = 0;
    std::uint64_t size = 0;  // that an allocation asked for; 0 if not known
    /// The bytes that it stands for, less for doubt. It only ranks stacks: sizes come from the census.
    double weight = 0;
    SiteId site{};
    SampleOrigin origin = SampleOrigin::Allocation;
    Instant born;
};

using StackOf = std::function<Stack(SiteId)>;
using ThreadOf = std::function<std::optional<std::string>(SiteId)>;

}  // namespace heaptap
