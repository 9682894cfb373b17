#pragma once

#include <memory>

#include "ledger/rss_history.h"
#include "tracer/trace.h"

namespace heaptap {

/// One program image that heaptap follows.
struct Image {
    Image(ImageId image_id, Instant seen, Duration scan_interval)
        : id(image_id),
          first_seen(seen),
          timeline(seen, std::chrono::milliseconds(10), kTimelineIntervals),
          rss(seen, std::max<Duration>(scan_interval, std::chrono::milliseconds(125)), timeline) {}

    /// For the many images that are only watched. A trace raises it.
    static constexpr std::size_t kTimelineIntervals = 64;

    ImageId id;
    Process facts;  // whatever no member below provides
    Instant first_seen;
    std::optional<Instant> ended;
    Pid live_thread{};
    std::uint64_t cgroup = 0;
    int missed_scans = 0;
    int scans_without_main_thread = 0;  // the first may have caught an exit or an exec halfway
    bool has_final_rss = false;
    bool handed_over = false;

    bool selected = false;
    bool wants_trace = false;          // which its forks and execs inherit
    bool found_no_slot = false;        // when it was last to be traced
    bool trace_declined = false;       // the user stopped it, so no selector or growth starts it again
    std::optional<Instant> grew_last;  // for a trace that began because its RSS grew

    TimelineRecorder timeline;
    RssHistory rss;
    std::unique_ptr<Trace> trace;

    [[nodiscard]] bool traced() const { return trace && trace->running(); }
};

}  // namespace heaptap
