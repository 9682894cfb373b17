// Decides when each trace may have its probes in place. It reads no clock and touches no kernel.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <vector>

#include "base/clock.h"
#include "trace/budget/switch_id.h"

namespace heaptap {

/// Running totals of one process.
struct Usage {
    Duration cost{};  // of the probes
    Duration cpu{};   // includes `cost`
};

struct BudgetLimits {
    double ratio = 0;
    unsigned cpus = 1;
    Duration expected_tail{};      // the probe cost between the decision to close and the last trap
    bool closes_at_once = true;    // closing is normally quick, so a single slow one is treated as an outlier
    double toggles_per_close = 1;  // the host's cost of a closing, relative to an opening
};

/// A token bucket for each process, one for the cost on the whole host, and one for how often probes are toggled.
class Budget {
  public:
    static constexpr double kTogglesPerSecond = 20;
    static constexpr double kToggleBurst = 64;
    static constexpr std::size_t kMaxOpenWindows = 256;

    struct Decision {
        enum class Action : std::uint8_t { Open, Sample, Close, GiveUp };
        SwitchId id{};
        Action action = Action::Open;
    };

    Budget(const BudgetLimits& limits, Instant start, std::uint32_t seed);

    /// `cpu_share` is the part of one CPU that the process may use. The switch starts closed. An `exact` trace is told
    /// to Sample when its balance runs low, before it is told to Close.
    void add(SwitchId id, Instant time, double cpu_share, const Usage& usage, bool exact = false);
    void remove(SwitchId id);
    /// Among the traces that wait for a window, those whose memory grows get their turn sooner.
    void set_growing(SwitchId id, bool growing);
    void observe(SwitchId id, Instant time, const Usage& usage);
    /// Call once all probes of an open window are in place. Their cost until then is a debt that is repaid later.
    void note_placed(SwitchId id);
    /// For a window that was closed by something other than `decide`.
    void note_closed(SwitchId id, Instant time);

    /// The caller must carry the decisions out. A trace that is given up is closed, and forgotten.
    std::vector<Decision> decide(Instant time);
    /// How much more an open trace may cost before `decide` must be asked again.
    [[nodiscard]] Duration allowance(SwitchId id) const;

  private:
    // Amounts are in seconds, and rates in seconds per second.
    struct Bucket {
        double cpu_share = 1;
        double cpus_used = 0;
        double balance = 0;
        double income = 0;
        double spending = 0;
        double tail = 0;       // the probe cost between the decision to close and the last trap
        double last_tail = 0;  // the latest measurement of `tail`
        double credit = 0;     // how far this window may overdraw the balance
        double toggles_per_close = 1;
        std::optional<double> tail_so_far;  // while the last closing may still be under way
        double opens_at = 0;                // the balance needed to open the next window, in units of window_cost()
        bool open = false;
        bool busy = false;  // has been closed before
        bool exact = false;
        bool growing = false;
        Instant closed_since;
        Instant observed;
        Usage usage;
    };

    [[nodiscard]] double host_income() const;
    [[nodiscard]] static double window_cost(const Bucket& bucket);
    [[nodiscard]] static double funds(const Bucket& bucket) { return bucket.balance + bucket.credit; }
    [[nodiscard]] static double reserve(const Bucket& bucket);
    [[nodiscard]] bool must_close(const Bucket& bucket) const;
    void close(SwitchId id, Bucket& bucket, Instant time);
    void learn_tail(Bucket& bucket) const;
    void open_waiting(Instant time, std::vector<Decision>& decisions);

    BudgetLimits limits_;
    std::map<SwitchId, Bucket> buckets_;
    std::size_t open_windows_ = 0;
    double host_balance_;
    double toggles_ = kToggleBurst;
    Instant decided_;
    std::minstd_rand random_;
};

}  // namespace heaptap
