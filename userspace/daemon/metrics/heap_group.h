#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/metrics/exposition.h"
#include "daemon/metrics/limits.h"
#include "daemon/metrics/trace_cursors.h"
#include "trace/ledger/recent_peak.h"

namespace heaptap {

struct SourceLine {
    std::string file;
    std::uint32_t line = 0;
};

struct LiveShare {
    Bytes bytes = 0;
    std::optional<double> growth;
    std::optional<SourceLine> place;  // in a sum, from the larger term

    LiveShare& operator+=(const LiveShare& more);
};

using LiveByFunction = std::map<std::string, LiveShare>;

/// The heap series of one group. A round is begin_round, add_running, promote, end_round; then it can be exposed.
class HeapGroup {
  public:
    enum class Ranking : std::uint8_t { Growth, Live, Allocated };
    struct Candidate {
        double figure = 0;
        std::string function;
        HeapGroup* group = nullptr;
    };

    static void keep_largest(std::vector<Candidate>& candidates, std::size_t count);

    /// May be called at any time. The increases reach the counters at the end of the round. Each new function
    /// decrements `room`, or goes to `[other]` once that is 0.
    void add_increases(const Heap& heap, const AllocatedByFunction& increases, std::size_t& room, Instant time);
    void add_ended(const Heap& heap, Instant time);

    void begin_round() { gauges_ = {}; }
    void add_running(const Heap& heap, const LiveByFunction& functions);
    /// The first `count` functions whose figure is above zero.
    std::vector<Candidate> leaders(Ranking ranking, std::size_t count);
    /// Gives a function gauges in this round, and counters if it has them already or `may_add_counters`.
    void promote(const std::string& function, bool may_add_counters, Instant time);
    void end_round(Instant time, Duration expiry);

    void expose(const Group& group, Instant time, Exposition& out) const;

    [[nodiscard]] std::size_t counted_functions() const { return counters_.size(); }
    [[nodiscard]] bool expired(Instant time, Duration expiry) const { return time - last_seen_ > 2 * expiry; }

  private:
    struct Counter {
        Allocated value;
        Instant promoted;
    };
    /// Over the processes that are being traced.
    struct Gauges {
        std::size_t processes = 0;
        LiveShare live;
        Bytes peak_bytes = 0;
        std::optional<Bytes> unknown_fate_bytes;
        std::optional<double> lowest_coverage;
        std::optional<double> highest_overhead;
        LiveByFunction functions;  // after the round, only those that are shown
        std::set<std::string> promoted;
    };
    struct Marks {
        Caveats caveats;
        bool since_attach = false;
        std::map<std::string, std::optional<Bytes>> blind_spots;  // by cause
    };

    void add_seen(const MetricName& metric, double value, const Group& group, Exposition& out,
                  std::initializer_list<Label> labels = {}) const;
    void expose_gauges(const Group& group, Exposition& out) const;

    Instant last_seen_;
    RecentPeak ended_peak_;
    Gauges gauges_;
    Marks marks_;  // of the last round in which the group had a process
    std::optional<Marks> pending_marks_;
    AllocatedByFunction pending_;
    Allocated total_;
    Allocated other_;
    std::map<std::string, Counter> counters_;
};

}  // namespace heaptap
