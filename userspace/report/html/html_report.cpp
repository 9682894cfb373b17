// Writes the data that this folder's scripts show. Sentences and totals are worded here, to match the other views.
#include "report/html/html_report.h"

#include <algorithm>

#include "base/text.h"
#include "base/timestamp.h"
#include "report/html/html_answers.h"
#include "report/html/html_stacks.h"
#include "report/html/page.h"
#include "report/text/overview.h"
#include "report/views/growth.h"
#include "report/words/remarks.h"
#include "report/words/rss_change.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kPageCommandWidth = 200;

bool some_site_grows(const Process& process) {
    return process.heap && std::ranges::any_of(process.heap->sites, [](const Site& site) {
               return metric_value(site, Metric::Growth) > 0.0;
           });
}

class PageData {
  public:
    PageData(const Snapshot& snapshot, const ReportOptions& options)
        : snapshot_(snapshot), options_(options), stacks_(json_, snapshot, options.skip_frames) {}

    std::string text() && {
        const auto processes = ranked_processes(snapshot_, options_.growth_first ? Metric::Growth : options_.metric);
        json_.begin_object();
        json_.key("time").string(format_time(snapshot_.time));
        json_.key("remarks").strings(snapshot_remarks(snapshot_));
        write_answers(json_, snapshot_, processes);
        write_warnings(warnings(processes));
        write_overviews(processes);
        stacks_.write_frames();
        json_.objects("processes", processes, [&](const Process* process) { write_process(*process); });
        json_.write_shared_strings();
        json_.end_object();
        return std::move(json_).finish();
    }

  private:
    /// The page shows the first of these that the process has stacks for.
    [[nodiscard]] std::vector<std::string> opening_views(const Process& process) const {
        std::vector<std::string> views;
        if (options_.pages) views.emplace_back("pages");
        if (options_.metric == Metric::Live) views.insert(views.end(), {"findings", "retained"});
        if (options_.growth_first && some_site_grows(process)) views.emplace_back("growth");
        if (options_.metric == Metric::Live && freed_nearly_all(process)) views.emplace_back("peak");
        views.emplace_back(metric_name(options_.metric));
        return views;
    }

    [[nodiscard]] std::vector<std::string> remarks(const Process& process) const {
        std::vector<std::string> all = process_remarks(snapshot_, process);
        if (process.census) {
            for (const std::string& caveat : process.census->caveats) all.push_back(printable(caveat));
        }
        // The text report opens with this sentence. The page would otherwise show it only in the Growth view.
        if (options_.growth_first && process.heap && !process.verdict && !some_site_grows(process))
            all.insert(all.begin(), no_growth_text(process));
        return all;
    }

    void write_warnings(const std::vector<Warning>& all) {
        json_.objects("warnings", all, [&](const Warning& warning) {
            json_.key("label").string(warning.label);
            json_.key("text").string(warning.text);
            json_.key("details").strings(warning.details);
            json_.key("next").string(warning.next_step);
        });
    }

    void write_overviews(const std::vector<const Process*>& ranked) {
        json_.objects("overviews", ranked.size() > 1 ? overviews(ranked) : std::vector<Overview>(),
                      [&](const Overview& table) {
                          json_.key("titles").strings(table.titles);
                          json_.key("figures").number(table.figures);
                          json_.key("footer").strings(table.footer);
                          json_.objects("rows", table.rows, [&](const Overview::Row& row) {
                              json_.key("process").number(std::ranges::find(ranked, row.process) - ranked.begin());
                              json_.key("cells").strings(row.cells);
                          });
                      });
    }

    void write_process(const Process& process) {
        json_.key("title").string(process_title(process));
        json_.key("state").string(state_text(process));
        json_.key("details").strings(process_details(process));
        json_.key("command").string(command_text(process, kPageCommandWidth));
        json_.key("remarks").strings(remarks(process));
        json_.key("views").strings(opening_views(process));
        // Findings cover memory from before the trace too, so the remark would be wrong.
        json_.key("before").string(process.findings.empty() ? predating_text(process).value_or("") : "");
        write_warnings(process_warnings(process));
        write_cards(process);
        if (process.timeline) write_timeline(process);
        if (process.rss_change)
            json_.key("rssChange").string(change_text(static_cast<double>(process.rss_change->total_bytes)));
        json_.objects("rssParts", rss_change_parts(process), [&](const RssChangePart& part) {
            json_.key("bytes").number(part.bytes);
            json_.key("figure").string(part.figure);
            json_.key("name").string(part.name);
            json_.key("meaning").string(part.meaning);
        });
        if (process.heap) {
            json_.key("allocator").string(printable(process.heap->allocator));
            json_.key("caveats").string(caveats_text(process.heap->caveats));
        }
        stacks_.write_sources(process);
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
            if (const std::optional<double> rounding = heap->rounding_bytes; rounding > 0.0 && !process.census) {
                json_.strings({"Rounding", mark + change_text(*rounding), "", "added by the allocator"});
            }
            card("Heap growth", Metric::Growth, mark + hourly_text(metric_value(*heap, Metric::Growth).value_or(0)));
            if (heap->peak_bytes || !process.census) card("Heap peak", Metric::Peak, "");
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

    void write_timeline(const Process& process) {
        const Timeline& timeline = *process.timeline;
        const auto series = [&](std::string_view key, auto member) {
            json_.array(key, timeline.points, [&](const TimelinePoint& point) { json_.number(point.*member); });
        };
        json_.key("timeline").begin_object();
        json_.key("start").string(format_timestamp(timeline.start));
        json_.key("interval").number(timeline.interval_seconds);
        series("live", &TimelinePoint::live_bytes);
        series("rss", &TimelinePoint::rss_bytes);
        series("rate", &TimelinePoint::allocated_bytes_per_second);
        series("jit", &TimelinePoint::jit_code_bytes);
        series("images", &TimelinePoint::loaded_image_bytes);
        // The final figures, as on the cards. The last point is the highest of its interval, so it may differ.
        json_.key("last").begin_object();
        if (process.heap && (process.heap->live_bytes > 0 || sees_whole_heap(*process.heap)))
            json_.key("live").number(process.heap->live_bytes);
        if (is_running(process) && process.rss_bytes) json_.key("rss").number(process.rss_bytes);
        json_.end_object();
        json_.end_object();
    }

    const Snapshot& snapshot_;
    const ReportOptions& options_;
    PageJson json_;
    PageStacks stacks_;
};

}  // namespace

std::string html_report(const Snapshot& snapshot, const ReportOptions& options) {
    constexpr std::string_view kPlaceholder = "{{data}}";
    std::string page(html_page());
    return page.replace(page.find(kPlaceholder), kPlaceholder.size(), PageData(snapshot, options).text());
}

}  // namespace heaptap
