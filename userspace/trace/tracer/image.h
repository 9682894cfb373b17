#pragma once

#include <memory>

#include "trace/ledger/rss_history.h"
#include "trace/tracer/trace.h"

namespace heaptap {

/// One program image that heaptap follows.
struct Image {
    Image(ImageId image_id, Instant seen, Duration scan_interval)
        : id(image_id),
          timeline(seen, std::chrono::milliseconds(10), kTimelineIntervals),
          rss(seen, std::max<Duration>(scan_interval, std::chrono::milliseconds(125)), timeline) {}

    /// Small, since many images are only watched. A trace raises it.
    static constexpr std::size_t kTimelineIntervals = 64;

    ImageId id;
    Process facts;  // the facts that no member below provides
    std::optional<Instant> ended;
    Pid live_thread{};  // the main thread while it runs, then another
    std::uint64_t cgroup = 0;
    std::uint64_t process_start = 0;
    bool selected = false;
    bool is_heaptap = false;  // or one of its helpers
    std::uint64_t scans = 0;
    int scans_since_gone = 0;
    int scans_without_live_thread = 0;
    bool has_final_rss = false;
    bool handed_over = false;

    TimelineRecorder timeline;
    RssHistory rss;
    std::unique_ptr<Trace> trace;
    std::string refusal;  // why the last attempt to trace it failed

    [[nodiscard]] bool traced() const { return trace && trace->running(); }
};

/// Is notified of changes to images. It must not call back into the ImageTable.
class ImageObserver {
  public:
    virtual ~ImageObserver() = default;

    /// `origin` is the image that forked or called exec, if that is known.
    virtual void began(Image& image, const Image* origin) = 0;
    virtual void scanned(Image& image, Instant time) = 0;
    virtual void ended(Image& image, bool heard) = 0;
    virtual void dropped(const Image& image) = 0;
};

}  // namespace heaptap
