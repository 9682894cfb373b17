// The stacks that the HTML report draws: of heaps, pages, holders and findings.
#pragma once

#include "callers/callers.h"
#include "report/html/html_json.h"
#include "report/views/holder_sites.h"

namespace heaptap {

class PageStacks {
  public:
    PageStacks(PageJson& json, const Snapshot& snapshot, const std::vector<std::string>& skip_frames);

    void write_frames();
    /// Writes each kind of stack that the process has, with its figures.
    void write_sources(const Process& process);

  private:
    template <typename AnySite, typename Position>
    void write_stacks(const std::vector<AnySite>& sites, Position caller_position);
    void write_live_figures(std::string_view view, std::string_view noun, const std::vector<Site>& sites);
    void write_findings(const Process& process, const std::vector<Site>& sites);
    void write_holders(const std::vector<Site>& sites);
    void write_heap(const Process& process);
    void write_net_growth(const Heap& heap);
    void write_pages(const Pages& pages);

    PageJson* json_;
    const Snapshot* snapshot_;
    CallerIndex index_;
    HolderSites holders_;
    std::vector<std::vector<Site>> findings_;  // by process; their frames follow those of `holders_`
};

}  // namespace heaptap
