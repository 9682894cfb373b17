#pragma once

#include <map>
#include <span>

#include "bpf/core/abi.h"
#include "growth/trend.h"
#include "snapshot/snapshot.h"
#include "trace/frames/proc.h"

namespace heaptap {

/// Watches the RSS of the unselected descendants of selected processes.
class DescendantTable {
  public:
    static constexpr std::size_t kMaxWatched = 4096;

    DescendantTable(Proc& proc, Duration scan_interval) : proc_(proc), scan_interval_(scan_interval) {}

    /// `statuses` must be the result of a whole scan.
    void update(Instant time, std::span<const image_status> statuses);
    /// The descendants that grew most, largest growth first.
    [[nodiscard]] std::vector<Descendant> below(ImageId ancestor) const;

  private:
    struct Watched {
        ImageId ancestor{};
        Descendant facts;
        Bytes first_rss = 0;
        TrendClock clock;
        Trend trend;
        Instant seen;
    };

    Proc& proc_;
    Duration scan_interval_;
    std::map<std::pair<Pid, std::uint64_t>, Watched> watched_;  // by pid and time of start
};

}  // namespace heaptap
