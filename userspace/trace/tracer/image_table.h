#pragma once

#include <deque>
#include <map>
#include <span>
#include <unordered_map>

#include "trace/tracer/config.h"
#include "trace/tracer/image.h"

namespace heaptap {

/// The images that are running, and a bounded record of those that have ended.
class ImageTable {
  public:
    ImageTable(const TracerConfig& config, Kernel& kernel, Proc& proc, ImageObserver& observer)
        : config_(config), kernel_(kernel), proc_(proc), observer_(observer) {}

    Image* find(ImageId id);
    Image* find_running(Pid pid);
    /// In the order in which they began.
    std::map<ImageId, Image>& all() { return images_; }
    [[nodiscard]] const std::unordered_map<Pid, Image*>& running() const { return running_; }
    [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

    void begin(const Event& event);
    /// Adds an image that a scan has found, unless it is known. An adopted image has no begin event.
    void adopt(Instant time, const image_status& status);
    void record_rss(const image_rss_event& event);
    void end(const image_end_event& event);
    /// Applies the result of a whole scan, and ends the images whose end event was lost.
    void update(Instant time, std::span<const image_status> statuses);

    /// Whether an ended image has all the figures that it will ever get.
    [[nodiscard]] static bool settled(const Image& image, Instant time);
    /// Enforces the bounds on ended images. While `short_of_memory`, it keeps almost none, and no new command line.
    void trim(Instant time, bool short_of_memory);

  private:
    Image& add(ImageId id, Instant time, const image_identity& identity);
    void read_labels(Image& image);
    void announce(Image& image, const Image* origin);
    void update(Instant time, Image& image, std::span<const image_status> threads);
    void retire(Image& image, Instant time);
    void end_unheard(Image& image, Instant time, ProcessState state);

    const TracerConfig& config_;
    Kernel& kernel_;
    Proc& proc_;
    ImageObserver& observer_;
    std::map<ImageId, Image> images_;
    std::unordered_map<Pid, Image*> running_;
    std::deque<ImageId> ended_;  // in the order in which they ended
    std::uint64_t dropped_ = 0;
    bool short_of_memory_ = false;
};

std::string comm_of(const image_identity& identity);
/// Whether this is heaptap, or one of the processes that work for it.
bool is_own_process(Pid pid, Pid parent);

}  // namespace heaptap
