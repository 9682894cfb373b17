// What to say of the memory of a runtime whose objects heaptap does not read.
#pragma once

#include <string_view>

#include "heap/census/census.h"

namespace heaptap::looks {

struct RuntimeWording {
    std::string_view type;    // of the finding
    std::string_view place;   // completes "12 MiB is in"
    std::string_view advice;  // names the runtime's own command
};

/// Null for any other finding.
const RuntimeWording* runtime_wording(const census::Finding& finding);

}  // namespace heaptap::looks
