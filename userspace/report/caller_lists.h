// The lists of callers in the text report.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/callers.h"

namespace heaptap {

class CallerLists {
  public:
    enum class Detail { OneLine, WithStack };

    CallerLists(const Snapshot& snapshot, const std::vector<std::string>& skip_frames)
        : snapshot_(&snapshot), index_(snapshot, skip_frames) {}

    /// A heading, the first `limit` callers, and how much that leaves out. No stack is spelled out twice.
    std::string heap_list(const Heap& heap, Metric metric, std::size_t limit, Detail detail);
    std::string page_list(const Pages& pages, std::size_t limit);

  private:
    template <typename AnySite>
    std::vector<std::string> stack_lines(const AnySite& site, double share_of_caller);
    std::string caller_line(const Site& site);

    const Snapshot* snapshot_;
    CallerIndex index_;
    const Heap* grouped_heap_ = nullptr;
    std::vector<Caller> callers_;  // of grouped_heap_
    std::set<const Site*> shown_;
};

}  // namespace heaptap
