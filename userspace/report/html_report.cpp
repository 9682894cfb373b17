// Writes the data that the scripts in html/ show. Sentences and totals are worded here, as in every other view.
#include "report/html_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/callers.h"
#include "analysis/frame_names.h"
#include "analysis/growth.h"
#include "analysis/holder_sites.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "report/caller_lists.h"
#include "report/findings_text.h"
#include "report/html/page.h"
#include "report/overview.h"
#include "report/remarks.h"
#include "report/rss_change.h"
#include "report/warnings.h"
#include "report/wording.h"
#include "snapshot/json_writer.h"

namespace heaptap {
namespace {

constexpr std::size_t kPageNameWidth = 120;
constexpr std::size_t kPageCommandWidth = 200;

class PageData {
  public:
    PageData(const Snapshot& snapshot, const ReportOptions& options)
        : snapshot_(snapshot),
          options_(options),
          index_(snapshot, options.skip_frames),
          holders_(holder_sites(snapshot)) {}

    std::string text() && {
        const Metric metric = options_.growth_first ? Metric::Growth : options_.metric;
        json_.begin_object();
        json_.key("time").string(format_time(snapshot_.time));
        const auto processes = ranked_processes(snapshot_, metric);
        const bool by_peak = metric == Metric::Live && !processes.empty() && freed_nearly_all(*processes.front());
        json_.key("view").string(options_.pages ? "pages" : metric_name(by_peak ? Metric::Peak : metric));
        json_.key("remarks").strings(snapshot_remarks(snapshot_));
        write_warnings(warnings(processes));
        write_overviews(processes);
        write_frames();
        objects("processes", processes, [&](const Process* process) { write_process(*process); });
        json_.key("strings").begin_array();
        for (std::size_t number = 0; number < strings_.size(); number++) json_.string(strings_[number]);
        json_.end_array();
        json_.end_object();
        return std::move(json_).finish();
    }

  private:
    template <typename Item, typename Write>
    void array(std::string_view key, const std::vector<Item>& items, Write write) {
        json_.key(key).begin_array();
        for (const Item& item : items) write(item);
        json_.end_array();
    }

    template <typename Item, typename Write>
    void objects(std::string_view key, const std::vector<Item>& items, Write write_members) {
        array(key, items, [&](const Item& item) {
            json_.begin_object();
            write_members(item);
            json_.end_object();
        });
    }

    void shared_string(std::string_view text) { json_.number(strings_.add(printable(text))); }

    void write_warnings(const std::vector<Warning>& all) {
        objects("warnings", all, [&](const Warning& warning) {
            json_.key("label").string(warning.label);
            json_.key("text").string(warning.text);
            json_.key("details").strings(warning.details);
            json_.key("next").string(warning.next_step);
        });
    }

    void write_overviews(const std::vector<const Process*>& ranked) {
        objects("overviews", ranked.size() > 1 ? overviews(ranked) : std::vector<Overview>(),
                [&](const Overview& table) {
                    json_.key("titles").strings(table.titles);
                    json_.key("figures").number(table.figures);
                    json_.key("footer").strings(table.footer);
                    objects("rows", table.rows, [&](const Overview::Row& row) {
                        json_.key("process").number(std::ranges::find(ranked, row.process) - ranked.begin());
                        json_.key("cells").strings(row.cells);
                    });
                });
    }

    void write_frames() {
        const auto& frames = holders_.frames;
        json_.key("frames").begin_object();
        array("name", frames, [&](const Frame& frame) { shared_string(frame_name(frame)); });
        array("label", frames,
              [&](const Frame& frame) { shared_string(abbreviate(frame_name(frame), kPageNameWidth / 2)); });
        array("place", frames, [&](const Frame& frame) { shared_string(frame_place(frame)); });
        array("module", frames, [&](const Frame& frame) { shared_string(base_name(frame.module.value_or(""))); });
        json_.end_object();
    }

    void write_process(const Process& process) {
        json_.key("title").string(process_title(process));
        json_.key("state").string(state_text(process));
        json_.key("details").strings(process_details(process));
        json_.key("command").string(command_text(process, kPageCommandWidth));
        json_.key("remarks").strings(process_remarks(snapshot_, process));
        json_.key("before").string(predating_text(process).value_or(""));
        write_warnings(process_warnings(process));
        write_cards(process);
        if (process.timeline) write_timeline(*process.timeline);
        if (process.rss_change)
            json_.key("rssChange").string(change_text(static_cast<double>(process.rss_change->total_bytes)));
        objects("rssParts", rss_change_parts(process), [&](const RssChangePart& part) {
            json_.key("bytes").number(part.bytes);
            json_.key("figure").string(part.figure);
            json_.key("name").string(part.name);
            json_.key("meaning").string(part.meaning);
        });
        write_findings(process);
        if (process.census) write_holders(holders_.sites[&process - snapshot_.processes.data()]);
        if (process.heap) write_heap(process);
        if (process.pages) write_pages(*process.pages);
    }

    void write_cards(const Process& process) {
        json_.key("cards").begin_array();
        if (const auto& heap = process.heap) {
            const auto card = [&](const char* label, Metric metric, const std::string& footnote) {
                const auto value = metric_value(*heap, metric);
                json_.strings({label, headline_figure(*heap, metric),
                               error_text(value.value_or(0), metric_error(*heap, metric)),
                               value.value_or(0) != 0 ? footnote : ""});
            };
            const std::string mark(estimate_mark(heap->caveats));
            card("Live heap", Metric::Live,
                 mark + counted(heap->live_blocks, heap->from_start ? "block" : "new block"));
            if (const std::optional<double> rounding = heap->rounding_bytes; rounding > 0.0) {
                json_.strings({"Rounding", mark + change_text(*rounding), "", "added by the allocator"});
            }
            card("Heap growth", Metric::Growth, mark + hourly_text(metric_value(*heap, Metric::Growth).value_or(0)));
            card("Heap peak", Metric::Peak, "");
            card("Allocated", Metric::Allocated, mark + counted(heap->allocations, "call") + short_lived_text(*heap));
        }
        if (const auto& census = process.census) {
            json_.strings({"Heap in use", size_text(census->used_bytes), "", counted(census->used_blocks, "block")});
            json_.strings({"Lost", size_text(census->unreachable_bytes), "",
                           census->unreachable_blocks ? counted(*census->unreachable_blocks, "block") : ""});
            json_.strings({"Free but resident", size_text(census->free_resident_bytes), "",
                           size_text(census->releasable_bytes) + " releasable"});
        }
        if (process.state == ProcessState::Running) {
            json_.strings({"RSS", size_text(process.rss_bytes), "",
                           "max " + size_text(process.max_rss_bytes) +
                               (process.pss_bytes ? ", PSS " + size_text(process.pss_bytes) : "")});
        } else {
            json_.strings({"Max RSS", size_text(process.max_rss_bytes), "", ""});
        }
        json_.end_array();
    }

    void write_findings(const Process& process) {
        objects("findings", process.findings, [&](const Finding& finding) {
            json_.key("bytes").number(finding.bytes);
            json_.key("kind").string(kind_text(finding.kind));
            json_.key("summary").string(printable(finding.summary));
            json_.key("details").strings(finding_details(snapshot_, finding));
        });
        array("censusCaveats", process.census ? process.census->caveats : std::vector<std::string>(),
              [&](const std::string& caveat) { json_.string(printable(caveat)); });
    }

    void write_holders(const std::vector<Site>& sites) {
        json_.key("holders").begin_object();
        json_.key("mark").string("");
        write_stacks(sites, [](const Site&) { return 0; });
        json_.key("retained").begin_object();
        json_.key("none").string("No block is in use.");
        array("values", sites, [&](const Site& site) { json_.number(site.live_bytes); });
        json_.end_object();
        json_.end_object();
    }

    void write_timeline(const Timeline& timeline) {
        const auto series = [&](std::string_view key, auto member) {
            array(key, timeline.points, [&](const TimelinePoint& point) { json_.number(point.*member); });
        };
        json_.key("timeline").begin_object();
        json_.key("start").string(format_timestamp(timeline.start));
        json_.key("interval").number(timeline.interval_seconds);
        series("live", &TimelinePoint::live_bytes);
        series("rss", &TimelinePoint::rss_bytes);
        series("rate", &TimelinePoint::allocated_bytes_per_second);
        series("jit", &TimelinePoint::jit_code_bytes);
        series("images", &TimelinePoint::loaded_image_bytes);
        json_.end_object();
    }

    template <typename AnySite>
    void write_stacks(const std::vector<AnySite>& sites) {
        write_stacks(sites, [&](const AnySite& site) { return index_.caller_position(site); });
    }

    template <typename AnySite, typename Position>
    void write_stacks(const std::vector<AnySite>& sites, Position caller_position) {
        array("stacks", sites, [&](const AnySite& site) {
            json_.begin_array();
            for (const FrameId frame : site.stack) json_.number(raw(frame));
            json_.end_array();
        });
        array("callerAt", sites, [&](const AnySite& site) { json_.number(caller_position(site)); });
    }

    void write_heap(const Process& process) {
        const Heap& heap = *process.heap;
        json_.key("heap").begin_object();
        json_.key("mark").string(estimate_mark(heap.caveats));
        json_.key("caveats").string(caveats_text(heap.caveats));
        json_.key("allocator").string(printable(heap.allocator));
        write_stacks(heap.sites);
        for (const auto& entry : kMetrics) {
            const Metric metric = entry.second;
            json_.key(entry.first).begin_object();
            json_.key("none").string(empty_list_text(process, metric));
            if (metric_value(heap, metric)) {
                array("values", heap.sites,
                      [&](const Site& site) { json_.number(metric_value(site, metric).value_or(0)); });
            }
            if (metric_error(heap, metric)) {
                array("errors", heap.sites,
                      [&](const Site& site) { json_.number(metric_error(site, metric).value_or(0)); });
            }
            json_.end_object();
        }
        json_.end_object();
    }

    void write_pages(const Pages& pages) {
        json_.key("pages").begin_object();
        json_.key("mark").string(estimate_mark({.sampled = true}));
        write_stacks(pages.sites);
        json_.key("pages").begin_object();
        json_.key("none").string(page_wording(pages).none);
        json_.key("noun").string(page_wording(pages).noun);
        array("values", pages.sites, [&](const PageSite& site) { json_.number(page_bytes(site)); });
        json_.end_object();
        json_.end_object();
    }

    const Snapshot& snapshot_;
    const ReportOptions& options_;
    CallerIndex index_;
    HolderSites holders_;
    StringTable strings_;
    JsonWriter json_ = JsonWriter::for_html();
};

}  // namespace

std::string html_report(const Snapshot& snapshot, const ReportOptions& options) {
    constexpr std::string_view kPlaceholder = "{{data}}";
    std::string page(html_page());
    return page.replace(page.find(kPlaceholder), kPlaceholder.size(), PageData(snapshot, options).text());
}

}  // namespace heaptap
