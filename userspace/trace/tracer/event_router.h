#pragma once

#include <deque>
#include <span>

#include "trace/tracer/image_table.h"
#include "trace/tracer/trace_table.h"

namespace heaptap {

/// Hands each event to the image table or to a trace. One that cannot be handled is counted, and costs no other.
class EventRouter {
  public:
    EventRouter(ImageTable& images, TraceTable& traces) : images_(images), traces_(traces) {}

    /// Both are in order of time, and are merged.
    void route(std::span<const Event> events, std::deque<WindowChange> changes);
    [[nodiscard]] std::uint64_t failures() const { return failures_; }

  private:
    void route(const Event& event);

    ImageTable& images_;
    TraceTable& traces_;
    std::uint64_t failures_ = 0;
};

}  // namespace heaptap
