#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

struct RssChangePart {
    std::int64_t bytes = 0;
    std::string figure;  // with its sign, and marked if it is an estimate
    std::string_view name;
    std::string_view meaning;  // may be empty
};

/// The answer to "is it the heap at all?", in words. Empty if the process has no `rss_change`.
std::vector<RssChangePart> rss_change_parts(const Process& process);

}  // namespace heaptap
