#pragma once

#include <map>
#include <optional>

#include "base/clock.h"
#include "base/ids.h"

namespace heaptap {

/// Says which images are to be traced, and which explained. It reads no clock and touches no kernel.
class TracePolicy {
  public:
    /// In bytes per second: about a GiB a day.
    static constexpr double kGrowthWorthTracing = 12 << 10;
    static constexpr std::size_t kMaxAutomaticTraces = 16;
    static constexpr Duration kCalmBeforeAutomaticStop = std::chrono::minutes(30);

    static constexpr std::size_t kMaxExplainedUnasked = 2;    // explained by a daemon because they grow
    static constexpr std::size_t kMaxExplainedOnRequest = 4;  // includes the unasked ones
    static constexpr std::size_t kMaxExplained = 256;
    /// This many selected images are explained from the start, and the others once their RSS grows.
    static constexpr std::size_t kMaxExplainedFromStart = 12;
    static constexpr Duration kCalmBeforeExplainingStops = std::chrono::minutes(10);

    struct Rules {
        bool on_request = false;  // selected images are only watched until a trace is requested
        bool auto_trace = false;  // growing images are traced and explained
        bool explain = false;     // the selected images are explained
    };
    explicit TracePolicy(const Rules& rules) : rules_(rules) {}

    struct Origin {
        ImageId image{};
        bool forked = false;  // false if it called exec
    };
    void begin(ImageId image, bool selected, std::optional<Origin> origin);
    void observe(ImageId image, Instant time, bool selected, std::optional<double> growth);
    /// Has the image traced, and its later forks and execs too.
    void request(ImageId image);
    /// Also calls `request`. False if too many images are being explained.
    bool request_explanation(ImageId image, Instant until);
    /// Stops tracing the image. Neither a selector nor growth starts that again.
    void decline(ImageId image);
    void end(ImageId image);
    /// An ended image can still be an origin, until this call.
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
