#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "base/ids.h"

namespace heaptap {

/// Says which images are to be traced, and which explained. It reads no clock and touches no kernel.
class TracePolicy {
  public:
    /// Slower growth than this, in bytes a second, is under a GiB a day.
    static constexpr double kGrowthWorthTracing = 12 << 10;
    static constexpr std::size_t kMaxAutomaticTraces = 16;
    static constexpr Duration kCalmBeforeAutomaticStop = std::chrono::minutes(30);

    static constexpr std::size_t kMaxExplainedUnasked = 2;    // for their growth, by a daemon
    static constexpr std::size_t kMaxExplainedOnRequest = 4;  // those included
    static constexpr std::size_t kMaxExplained = 64;
    /// Of all the selected images, this many are explained at once, and the others when their RSS grows.
    static constexpr std::size_t kMaxExplainedFromStart = 12;
    static constexpr Duration kCalmBeforeExplainingStops = std::chrono::minutes(10);

    struct Rules {
        bool on_request = false;  // a selector only has an image watched
        bool auto_trace = false;  // growth has it traced, and explained
        bool explain = false;     // the selected images are explained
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
    /// Also requests it. False if too many are being explained.
    bool request_explanation(ImageId image, Instant until);
    /// No selector or growth has it traced again.
    void decline(ImageId image);
    void end(ImageId image);
    /// Only now can it no longer be an origin.
    void forget(ImageId image);

    [[nodiscard]] bool wants(ImageId image) const;
    [[nodiscard]] bool explains(ImageId image) const { return images_.at(image).explained_until.has_value(); }

  private:
    enum class Reason : std::uint8_t { None, Chosen, Growing, Declined };
    struct Standing {
        Reason reason = Reason::None;
        Instant grew_last;
        std::optional<Instant> explained_until;
        bool running = true;
    };

    [[nodiscard]] bool has_automatic_room() const;
    bool explain(Standing& standing, Instant until, std::size_t limit);

    Rules rules_;
    std::map<ImageId, Standing> images_;
};

}  // namespace heaptap
