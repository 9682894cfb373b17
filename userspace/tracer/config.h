#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"

namespace heaptap {

/// A union. Later children of a selected process are selected too.
struct Selector {
    std::vector<Pid> pids;
    std::vector<std::string> comms;
    std::vector<std::string> cgroups;
    bool all = false;
    bool tree = false;  // and so are the descendants that exist already

    [[nodiscard]] bool only_pids() const { return !all && comms.empty() && cgroups.empty(); }
    [[nodiscard]] bool empty() const { return only_pids() && pids.empty(); }
};

constexpr double kDefaultBudget = 0.02;

struct TraceOptions {
    bool heap = true;
    bool pages = false;
    bool exact = false;
    std::optional<std::uint32_t> sample_bytes;  // else the interval starts small and grows with the blocks tracked
    std::optional<double> budget;               // as a ratio
    std::optional<std::uint32_t> max_blocks;    // the size of the kernel's table of live blocks
    std::vector<std::string> debug_directories;
};

struct TracerConfig {
    Selector selector;
    TraceOptions tracing;
    bool watch_all = false;   // follow the RSS of every process, selected or not
    bool on_request = false;  // trace nothing until start_trace asks for it, or auto_trace does
    bool auto_trace = false;  // start tracing any followed process whose RSS keeps growing
    Duration scan_interval = std::chrono::milliseconds(250);  // how often RSS is read and selectors are matched anew
    std::size_t max_ended = 20'000;  // ended images kept; the oldest go first, and OOM victims last
    bool hands_over_ended = false;   // an ended image is kept at least until a NewlyEnded snapshot has held it
};

}  // namespace heaptap
