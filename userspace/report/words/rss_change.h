#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

struct RssChangePart {
    double bytes = 0;
    std::string figure;  // with its sign, and marked if it is an estimate
    std::string_view name;
    std::string_view short_name;
    std::string_view meaning;  // may be empty
};

/// The answer to "is it the heap at all?", in words. Empty if the process has no `rss_change`.
std::vector<RssChangePart> rss_change_parts(const Process& process);

/// `1.00 GiB of RSS (980 MiB anonymous) predates the trace, and is not explained`. Empty if the heap is not traced,
/// or was from its start.
std::optional<std::string> predating_text(const Process& process);

}  // namespace heaptap
