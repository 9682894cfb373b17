#pragma once

#include <algorithm>
#include <vector>

#include "system/helper/helper_process.h"

namespace heaptap {

constexpr int kOpenerStatusFile = kHelperSocket + 1;

/// A hash that identifies something that can stall: a process, a file system, or a folder in a path look-up.
enum class Place : std::uint64_t { None };

/// The opener keeps this up to date in a memfd, which heaptap reads when a reply is late.
struct OpenerStatus {
    Place place = Place::None;  // what the opener is blocked on
    std::int64_t child = 0;     // a pid
};

/// Tells heaptap what the opener is about to block on, and skips the places where an earlier opener is still stuck.
class StallGuard {
  public:
    explicit StallGuard(std::vector<Place> stalled, int status_file = kOpenerStatusFile)
        : stalled_(std::move(stalled)), status_file_(status_file) {}

    static Place process(Pid pid);
    static Place file_system_of(int file);
    /// The place that a look-up of `path` would touch, guessed without making the look-up.
    static Place folder_of(int root, std::string_view path);

    /// Returns what `work` does, or an empty value if `place` is stalled. `work` must close what it opens.
    template <typename Work>
    auto touch(Place place, Work work) -> decltype(work()) {
        if (std::ranges::count(stalled_, place) != 0) {
            met_stall_ = true;
            return {};
        }
        return wait_for(place, work);
    }
    /// Closing a file can block on its file system too.
    void close(Fd file);

    void set_child(pid_t child);
    [[nodiscard]] bool met_stall() const { return met_stall_; }

  private:
    template <typename Work>
    auto wait_for(Place place, Work work) {
        status_.place = place;
        publish();
        auto result = work();
        status_.place = Place::None;
        publish();
        return result;
    }
    void publish() const;

    std::vector<Place> stalled_;
    int status_file_;
    OpenerStatus status_;
    bool met_stall_ = false;
};

}  // namespace heaptap
