#include "trace/tracer/event_router.h"

namespace heaptap {

void EventRouter::route(std::span<const Event> events, std::deque<WindowChange> changes) {
    const auto route_changes_until = [&](Instant time) {
        for (; !changes.empty() && changes.front().time <= time; changes.pop_front()) {
            if (Trace* trace = traces_.find(changes.front().id.trace)) trace->handle_window(changes.front());
        }
    };
    for (const Event& event : events) {
        route_changes_until(to_instant(event.as<event_header>().time));
        try {
            route(event);
        } catch (const std::exception&) {
            failures_++;
        }
    }
    route_changes_until(Instant::max());
}

void EventRouter::route(const Event& event) {
    const auto header = event.as<event_header>();
    switch (header.kind) {
        case EVENT_IMAGE_BEGIN:
            return images_.begin(event);
        case EVENT_IMAGE_END:
            return images_.end(event.as<image_end_event>());
        case EVENT_IMAGE_RSS:
            return images_.record_rss(event.as<image_rss_event>());
        case kEventMapping:
            // After an image's final RSS reading, an exec is under way, so mappings belong to the next image.
            if (Image* image = images_.find_running(static_cast<Pid>(header.subject));
                image != nullptr && image->traced() && !image->has_final_rss) {
                image->trace->handle(event);
            }
            return;
        case kEventMappingsLost:
            return traces_.for_each([](Trace& trace) { trace.code().refresh(); });
        default:
            if (Trace* trace = traces_.find(TraceId{header.subject})) trace->handle(event);
    }
}

}  // namespace heaptap
