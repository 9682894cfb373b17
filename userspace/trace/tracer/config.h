#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "trace/sources/options.h"

namespace heaptap {

/// Selects the processes that match any member. Later children of a selected process are selected too.
struct Selector {
    std::vector<Pid> pids;
    std::vector<std::string> comms;
    std::vector<std::string> cgroups;
    bool all = false;
    bool tree = false;  // also select the descendants that exist already

    [[nodiscard]] bool only_pids() const { return !all && comms.empty() && cgroups.empty(); }
    [[nodiscard]] bool empty() const { return only_pids() && pids.empty(); }
};

/// How long `top` and the daemon keep findings up to date after a request.
constexpr Duration kRequestedExplanationTime = std::chrono::minutes(10);

struct TracerConfig {
    Selector selector;
    TraceOptions tracing;
    bool watch_all = false;   // follow the RSS of every process, selected or not
    bool on_request = false;  // trace nothing until start_trace asks for it, or auto_trace does
    bool auto_trace = false;  // start tracing any followed process whose RSS keeps growing, and explain it
    bool explain = false;     // explain the selected processes from the start
    Duration scan_interval = std::chrono::milliseconds(250);  // how often RSS is read and selectors are matched anew
    std::size_t max_ended = 20'000;             // ended images kept; the oldest go first, and OOM victims last
    std::optional<std::uint64_t> memory_limit;  // past this much anonymous memory of its own, no table grows
    bool hands_over_ended = false;  // keep an ended image at least until a NewlyEnded snapshot has included it
};

}  // namespace heaptap
