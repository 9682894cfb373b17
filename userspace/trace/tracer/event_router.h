#pragma once

#include <deque>
#include <span>

#include "trace/tracer/image_table.h"
#include "trace/tracer/trace_table.h"

namespace heaptap {

/// Hands each event to the image table or to a trace. An event whose handler throws is counted and skipped.
class EventRouter {
  public:
    EventRouter(ImageTable& images, TraceTable& traces) : images_(images), traces_(traces) {}

    /// Merges the two sequences, each of which must be in order of time.
    void route(std::span<const Event> events, std::deque<WindowChange> changes);
    [[nodiscard]] std::uint64_t failures() const { return failures_; }

  private:
    void route(const Event& event);

    ImageTable& images_;
    TraceTable& traces_;
    std::uint64_t failures_ = 0;
};

}  // namespace heaptap
