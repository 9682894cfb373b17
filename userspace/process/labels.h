#pragma once

#include <string>
#include <vector>

#include "process/cgroups.h"

namespace heaptap {

/// What tells two services with the same comm apart. Either may be empty.
struct Labels {
    std::string unit;
    std::string container;
};

Labels labels_of(const std::vector<CgroupMembership>& memberships);

}  // namespace heaptap
