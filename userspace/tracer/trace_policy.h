#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "base/ids.h"

namespace heaptap {

/// Says which images are to be traced. It reads no clock and touches no kernel.
class TracePolicy {
  public:
    /// Slower growth than this, in bytes a second, is under a GiB a day.
    static constexpr double kGrowthWorthTracing = 12 << 10;
    static constexpr std::size_t kMaxAutomaticTraces = 16;
    static constexpr Duration kCalmBeforeAutomaticStop = std::chrono::minutes(30);

    struct Rules {
        bool on_request = false;  // a selector only has an image watched
        bool auto_trace = false;  // growth has it traced
    };
    explicit TracePolicy(const Rules& rules) : rules_(rules) {}

    struct Origin {
        ImageId image{};
        bool forked = false;  // or else it called exec
    };
    void begin(ImageId image, bool selected, std::optional<Origin> origin);
    void observe(ImageId image, Instant time, bool selected, std::optional<double> growth);
    /// Covers its later forks and execs too.
    void request(ImageId image);
    /// No selector or growth has it traced again.
    void decline(ImageId image);
    void end(ImageId image);
    /// Only now can it no longer be an origin.
    void forget(ImageId image);

    [[nodiscard]] bool wants(ImageId image) const;

  private:
    enum class Reason : std::uint8_t { None, Chosen, Growing, Declined };
    struct Standing {
        Reason reason = Reason::None;
        Instant grew_last;
        bool running = true;
    };

    [[nodiscard]] bool has_automatic_room() const;

    Rules rules_;
    std::map<ImageId, Standing> images_;
};

}  // namespace heaptap
