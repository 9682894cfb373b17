#pragma once

#include <deque>
#include <map>

#include "daemon/metrics/exposition.h"
#include "daemon/metrics/limits.h"

namespace heaptap {

/// The findings of the explained processes, and the last findings of OOM victims.
class FindingMetrics {
  public:
    explicit FindingMetrics(const MetricLimits& limits) : limits_(limits) {}

    void record_ended(const Snapshot& snapshot);
    void expose(const Snapshot& running, Exposition& out) const;

  private:
    struct Labels {
        MemoryKind kind = MemoryKind::Held;
        std::string function;
        std::string type;
        std::string holder;

        bool operator<(const Labels& right) const {
            return std::tie(kind, function, type, holder) <
                   std::tie(right.kind, right.function, right.type, right.holder);
        }
    };
    struct Figures {
        std::optional<double> growth;
        Bytes bytes = 0;
        std::string place;             // `file:line` of the caller
        std::optional<Bytes> ceiling;  // set if every growing part has one

        void add(const Figures& more, bool is_same_memory);
    };
    /// Of one process, or of a group.
    struct Tally {
        Group group;
        std::optional<double> looks_ratio;
        WallTime examined;
        std::map<Labels, Figures> findings;
        std::map<MemoryKind, Bytes> resident;
    };

    static Tally tally_of(const Snapshot& snapshot, const Process& process);
    void expose_tally(const Tally& tally, Exposition& out) const;

    MetricLimits limits_;
    std::deque<Tally> victims_;  // the latest first
};

}  // namespace heaptap
