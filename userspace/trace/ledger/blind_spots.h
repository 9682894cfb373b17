// Checks the heap figures against the process's RSS, to find memory that the probes missed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"
#include "trace/ledger/rss_history.h"

namespace heaptap {

struct TraceCircumstances {
    RssMovement rss;
    Bytes highest_live_bytes = 0;
    std::optional<std::string> runtime;  // one in the process that has a heap of its own, such as Python
    bool follows_pages = false;
    bool image_ended = false;
};

/// Adds a blind spot to `heap` wherever RSS contradicts it, and drops error bars that cannot be true.
void hold_against_rss(Heap& heap, std::vector<std::string>& notes, const TraceCircumstances& trace);

}  // namespace heaptap
