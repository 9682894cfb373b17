// When to look at one process. It reads no clock.
//
// Looks are as frequent as a small share of one CPU allows, but no rarer than a verdict needs. What they cost the
// process itself comes before both: that is paid from its budget.
#pragma once

#include <array>
#include <random>

#include "base/clock.h"
#include "heap/census/census.h"

namespace heaptap {

/// What a look may cost its process. It pauses whenever it has spent more.
struct LookAllowance {
    double seconds = 0;
    double rate = 0;  // the further seconds that it earns in a second
};

/// Up to 30% more or less, so that readings cannot fall into step with periodic behaviour of the process.
Duration jittered(Duration pause, std::minstd_rand& random);

class LookSchedule {
  public:
    struct Terms {
        std::optional<double> budget;               // of which the probes get the rest
        Duration watch = std::chrono::seconds(30);  // after which a verdict is wanted
    };
    struct Effort {
        Instant start;
        Duration time{};
        Duration cpu{};   // heaptap's
        Duration cost{};  // to the process
    };

    /// `deepest` is the deepest kind of look that will be taken.
    LookSchedule(const Terms& terms, census::Depth deepest, Instant start);

    /// `peers` is the number of processes that share the CPU time, this one included.
    void note(census::Depth depth, const Effort& effort, std::size_t peers);
    [[nodiscard]] Instant due(census::Depth depth) const;
    /// Whether to take such a look once more as the watch ends.
    [[nodiscard]] bool wants_last(census::Depth depth, Instant time) const;
    /// The budget that it would take, if this one is too small to finish a full look in time. Then none is due.
    [[nodiscard]] std::optional<double> budget_for_full_looks() const;
    [[nodiscard]] std::optional<LookAllowance> allowance(Instant time) const;

  private:
    struct Kind {
        Instant due;
        std::optional<Effort> last;
        int taken = 0;
    };

    [[nodiscard]] const Kind& kind(census::Depth depth) const { return depth == census::Depth::Sizes ? quick_ : full_; }
    [[nodiscard]] Instant affordable_at(const Kind& kind) const;
    Duration pause_at(Instant time);

    Instant start_;
    Duration watch_;
    census::Depth deepest_;
    std::optional<double> income_;
    Instant paid_until_;  // when the balance is 0
    Kind quick_;
    Kind full_;
    std::minstd_rand random_;
};

}  // namespace heaptap
