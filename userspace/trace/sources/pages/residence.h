#pragma once

#include <optional>
#include <vector>

#include "system/process/memory.h"

namespace heaptap {

struct PageQuery {
    std::uint64_t address = 0;
    bool is_new = false;  // has not been found resident before
};

/// Whether each page counts in the process's RSS, or empty if its memory cannot be read. Call within an errand.
std::optional<std::vector<bool>> residence_of(Pid thread, MemoryReader& memory, const std::vector<PageQuery>& pages);

}  // namespace heaptap
