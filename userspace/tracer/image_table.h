#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "tracer/image.h"

namespace heaptap {

/// The images that are running, and a bounded record of those that have ended.
class ImageTable {
  public:
    explicit ImageTable(const TracerConfig& config) : config_(config) {}

    Image* find(ImageId id);
    Image* find_running(Pid pid);
    /// In the order in which they began.
    std::map<ImageId, Image>& all() { return images_; }
    [[nodiscard]] const std::unordered_map<Pid, Image*>& running() const { return running_; }
    [[nodiscard]] std::uint64_t dropped() const { return dropped_; }

    Image& begin(const Event& event);
    /// Takes in a status from a scan. Null for an image that has ended since.
    Image* update(Instant time, const image_status& status);
    void record_rss(const image_rss_event& event);
    void end(Image& image, const image_end_event& event);
    /// For an image whose end event was lost.
    void end_unheard(Image& image, Instant time);

    /// Whether an ended image has all the figures that it will ever get.
    [[nodiscard]] static bool settled(const Image& image, Instant time);
    /// Enforces the bounds on ended images.
    void trim(Instant time);

  private:
    Image& add(ImageId id, Instant time, const image_identity& identity);
    void retire(Image& image, Instant time);

    const TracerConfig& config_;
    std::map<ImageId, Image> images_;
    std::unordered_map<Pid, Image*> running_;
    std::deque<ImageId> ended_;  // in the order in which they ended
    std::uint64_t dropped_ = 0;
};

}  // namespace heaptap
