#pragma once

#include <optional>

#include "base/clock.h"
#include "report/text/text_report.h"

namespace heaptap::top {

struct Settings {
    Duration interval = std::chrono::seconds(1);
    std::optional<std::uint64_t> count;  // of refreshes, after which top ends
    std::optional<Duration> duration;
    ReportOptions callers{.callers = 5};  // the frames to skip, and how many callers batch mode lists
};

}  // namespace heaptap::top
