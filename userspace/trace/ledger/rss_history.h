#pragma once

#include <optional>

#include "bpf/core/abi.h"
#include "growth/trend.h"
#include "snapshot/snapshot.h"
#include "trace/ledger/timeline_recorder.h"

namespace heaptap {

/// The change in a process's RSS over a trace, against which the heap figures are checked.
struct RssMovement {
    Bytes anonymous_bytes = 0;  // now
    std::int64_t anonymous_change = 0;
    std::int64_t shared_change = 0;
    std::optional<double> anonymous_growth;  // per second
    bool includes_start_up = false;
};

/// The readings of one image's RSS.
class RssHistory {
  public:
    RssHistory(Instant start, Duration interval, TimelineRecorder& timeline)
        : clock_(start, interval), timeline_(timeline) {}

    void record(Instant time, const rss_reading& reading);
    /// Makes the latest reading, or the next if there is none, the baseline of RssChange.
    void restart_change() { baseline_ = latest_; }
    /// For an image that has just been made by exec, and so starts from nothing.
    void start_empty() { baseline_ = RssParts{}; }

    [[nodiscard]] std::optional<double> growth() const { return trend_.growth(clock_); }
    [[nodiscard]] std::optional<RssMovement> movement() const;
    /// Fills in the RSS figures of `process`. Its heap must be filled in first.
    void describe(Process& process) const;

  private:
    TrendClock clock_;
    Trend trend_;
    Trend anonymous_trend_;
    TimelineRecorder& timeline_;
    std::optional<RssParts> baseline_;
    std::optional<RssParts> latest_;
    Instant latest_time_;
    Bytes max_ = 0;
};

}  // namespace heaptap
