// How the engine's state becomes a Snapshot.
#include "tracer/engine.h"

namespace heaptap {

std::string Tracer::Engine::why_untraced(const Image& image) const {
    if (!config_.tracing.heap) return "heap tracing is off";
    if (!image.wants_trace) return "it is only watched";
    if (image.found_no_slot) return "the table of traced processes was full";
    return stopped_ ? "it began after tracing had stopped" : "heaptap does not trace itself";
}

Process Tracer::Engine::describe(const Image& image, Instant time, const SnapshotRequest& request,
                                 FrameNamer& namer) const {
    Process process = image.facts;
    if (request.timelines) process.timeline = image.timeline.finish(image.ended.value_or(time));
    process.untraced_reason = why_untraced(image);
    if (image.trace) image.trace->describe(process, time, request.sites ? &namer : nullptr);
    image.rss.describe(process);
    if (image.ended && !image.has_final_rss) {
        process.max_rss_bytes.reset();
        process.notes.emplace_back(
            programs_.features().rss_hook == RssHook::None
                ? "Its max RSS is unknown: this kernel offers no hook at the end of an address space."
                : "Its max RSS is unknown: the last reading did not arrive.");
    }
    return process;
}

Snapshot Tracer::Engine::snapshot(const SnapshotRequest& request, FrameNamer& namer) {
    using Images = SnapshotRequest::Images;
    const std::scoped_lock lock(mutex_);
    if (request.images != Images::NewlyEnded) scan();
    const Instant time = now();
    Snapshot snapshot{
        .time = to_wall_time(time), .lost_events = traces_.losses(), .dropped_processes = images_.dropped()};
    for (auto& [id, image] : images_.all()) {
        if (request.pid && image.facts.pid != *request.pid) continue;
        const bool awaited = config_.hands_over_ended && !image.handed_over;
        if (request.images == Images::Running && image.ended && !awaited) continue;
        if (request.images == Images::NewlyEnded) {
            if (image.handed_over || !ImageTable::settled(image, time)) continue;
            image.handed_over = true;
        }
        snapshot.processes.push_back(describe(image, time, request, namer));
    }
    return snapshot;
}

}  // namespace heaptap
