// The lists of callers in the text report.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "callers/callers.h"

namespace heaptap {

/// The sentence that stands in for a list of callers that is empty or unknown. The process must have a heap.
std::string empty_list_text(const Process& process, Metric metric);

class CallerLists {
  public:
    CallerLists(const Snapshot& snapshot, const std::vector<std::string>& skip_frames)
        : snapshot_(&snapshot), index_(snapshot, skip_frames) {}

    /// A heading, the first `limit` callers, and the sum of the rest. Each stack printed in full decrements `stacks`,
    /// and none is printed twice. The process must have a heap.
    std::string heap_list(const Process& process, Metric metric, std::size_t limit, std::size_t& stacks);
    /// The same for pages, except that `stacks` is passed by value.
    std::string page_list(const Pages& pages, std::size_t limit, std::size_t stacks);

  private:
    template <typename AnySite>
    std::vector<std::string> stack_lines(const AnySite& site, double share_of_caller);
    template <typename AnySite>
    std::string caller_line(const AnySite& site);

    const Snapshot* snapshot_;
    CallerIndex index_;
    std::set<std::string> advised_;  // the modules whose missing symbols have been mentioned
    const Heap* grouped_heap_ = nullptr;
    std::vector<Caller> callers_;  // of grouped_heap_
    std::set<const Site*> shown_;
};

}  // namespace heaptap
