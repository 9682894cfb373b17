#include "report/html/html_stacks.h"

#include <algorithm>
#include <array>

#include "callers/frame_names.h"
#include "report/text/caller_lists.h"
#include "report/views/finding_sites.h"
#include "report/words/remarks.h"
#include "report/words/wording.h"

namespace heaptap {

PageStacks::PageStacks(PageJson& json, const Snapshot& snapshot, const std::vector<std::string>& skip_frames)
    : json_(&json), snapshot_(&snapshot), index_(snapshot, skip_frames), holders_(holder_sites(snapshot)) {
    HolderSites findings = finding_sites(snapshot);
    findings_ = std::move(findings.sites);
    for (std::vector<Site>& sites : findings_) {
        for (Site& site : sites) {
            const FrameId label = std::exchange(site.stack.front(), static_cast<FrameId>(holders_.frames.size()));
            holders_.frames.push_back(findings.frames[raw(label)]);
        }
    }
}

void PageStacks::write_frames() {
    constexpr std::size_t kLabelWidth = 60;
    const auto column = [&](std::string_view name, auto text_of) {
        json_->array(name, holders_.frames, [&](const Frame& frame) { json_->shared_string(text_of(frame)); });
    };
    json_->key("frames").begin_object();
    column("name", [](const Frame& frame) { return frame_name(frame); });
    column("label", [](const Frame& frame) { return abbreviate(frame_name(frame), kLabelWidth); });
    column("place", [](const Frame& frame) { return frame_place(frame); });
    column("module", [](const Frame& frame) { return std::string(base_name(frame.module.value_or(""))); });
    json_->end_object();
}

void PageStacks::write_sources(const Process& process) {
    const std::size_t position = &process - snapshot_->processes.data();
    json_->key("sources").begin_object();
    if (std::ranges::any_of(process.findings, [](const Finding& finding) { return finding.stack.has_value(); }))
        write_findings(process, findings_[position]);
    if (process.census) write_holders(holders_.sites[position]);
    if (process.heap) write_heap(process);
    if (process.pages) write_pages(*process.pages);
    json_->end_object();
}

template <typename AnySite, typename Position>
void PageStacks::write_stacks(const std::vector<AnySite>& sites, Position caller_position) {
    json_->array("stacks", sites, [&](const AnySite& site) {
        json_->begin_array();
        for (const FrameId frame : site.stack) json_->number(raw(frame));
        json_->end_array();
    });
    json_->array("callerAt", sites, [&](const AnySite& site) { json_->number(caller_position(site)); });
    json_->array("cutBy", sites, [&](const AnySite& site) {
        json_->shared_string(site.stack_end == "root" || site.stack.empty() ? std::string_view() : site.stack_end);
    });
}

void PageStacks::write_live_figures(std::string_view view, std::string_view noun, const std::vector<Site>& sites) {
    json_->key("mark").string("");
    json_->key("figures").begin_object();
    json_->key(view).begin_object();
    json_->key("noun").string(noun);
    json_->key("none").string("No memory is in use.");
    json_->array("values", sites, [&](const Site& site) { json_->number(site.live_bytes); });
    json_->end_object();
    json_->end_object();
}

void PageStacks::write_findings(const Process& process, const std::vector<Site>& sites) {
    json_->key("findings").begin_object();
    write_stacks(sites, [&](const Site& site) -> std::size_t {
        // The innermost frame is the finding's label, which stands in for the caller where there is no stack.
        return site.stack.size() > 1 ? 1 + index_.caller_position(process.findings[&site - sites.data()]) : 0;
    });
    write_live_figures("findings", "the size of their findings", sites);
    json_->end_object();
}

void PageStacks::write_holders(const std::vector<Site>& sites) {
    json_->key("holders").begin_object();
    write_stacks(sites, [](const Site&) { return 0; });
    write_live_figures("retained", "bytes in use", sites);
    json_->end_object();
}

void PageStacks::write_heap(const Process& process) {
    constexpr std::array<std::string_view, kMetrics.size()> kNouns{"live bytes", "bytes allocated",
                                                                   "bytes at the heap's peak", "net growth"};
    const Heap& heap = *process.heap;
    const auto column = [&](std::string_view name, auto figure_of) {
        json_->array(name, heap.sites, [&](const Site& site) { json_->number(figure_of(site).value_or(0)); });
    };
    json_->key("heap").begin_object();
    json_->key("mark").string(estimate_mark(heap.caveats));
    write_stacks(heap.sites, [&](const Site& site) { return index_.caller_position(site); });
    if (heap.caveats.windowed) column("unknownFate", [](const Site& site) { return site.unknown_fate_bytes; });
    json_->key("figures").begin_object();
    for (const auto& entry : kMetrics) {
        const Metric metric = entry.second;
        json_->key(entry.first).begin_object();
        json_->key("noun").string(kNouns.at(raw(metric)));
        json_->key("none").string(empty_list_text(process, metric));
        if (metric_value(heap, metric)) {
            column("values", [&](const Site& site) { return metric_value(site, metric); });
            if (metric == Metric::Growth) write_net_growth(heap);
        }
        if (metric_error(heap, metric)) column("errors", [&](const Site& site) { return metric_error(site, metric); });
        json_->end_object();
    }
    json_->end_object();
    json_->end_object();
}

/// The text report applies its growth threshold per caller, not per site. These values add up to its rates.
void PageStacks::write_net_growth(const Heap& heap) {
    std::vector<double> nets(heap.sites.size());
    for (const Caller& caller : index_.callers(heap)) {
        if (metric_value(caller.sum, Metric::Growth).value_or(0) == 0) continue;
        for (const Site* site : caller.sites)
            nets[site - heap.sites.data()] = site->growth_bytes_per_second.value_or(0);
    }
    json_->array("nets", nets, [&](double net) { json_->number(net); });
}

void PageStacks::write_pages(const Pages& pages) {
    json_->key("pages").begin_object();
    json_->key("mark").string(estimate_mark({.sampled = true}));
    write_stacks(pages.sites, [&](const PageSite& site) { return index_.caller_position(site); });
    json_->key("figures").begin_object();
    json_->key("pages").begin_object();
    json_->key("noun").string(page_wording(pages).noun);
    json_->key("none").string(page_wording(pages).none);
    json_->array("values", pages.sites, [&](const PageSite& site) { json_->number(page_bytes(site)); });
    json_->end_object();
    json_->end_object();
    json_->end_object();
}

}  // namespace heaptap
