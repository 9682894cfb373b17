#include "report/text/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "report/text/caller_lists.h"
#include "report/text/census_report.h"
#include "report/text/explain_report.h"
#include "report/text/overview.h"
#include "report/text/text_table.h"
#include "report/views/growth.h"
#include "report/words/remarks.h"
#include "report/words/rss_change.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kProcessesDescribed = 5;
constexpr std::size_t kCallersInLaterLists = 5;
constexpr std::size_t kCallersInBrief = 3;
constexpr std::size_t kStacksAmongSeveral = 3;
constexpr std::size_t kCommandWidth = 100;

bool has_callers(const Process& process) { return process.heap && !process.heap->sites.empty(); }

std::string heading(const Process& process) {
    std::string text = fmt::format("{}, {}", process_title(process), state_text(process));
    for (const std::string& detail : process_details(process)) text += ", " + detail;
    return text + '\n';
}

std::string rss_summary(const Process& process) {
    std::string text = "max " + size_text(process.max_rss_bytes);
    if (is_running(process)) {
        text = fmt::format("{}, {}", size_text(process.rss_bytes), text);
        if (process.pss_bytes) text += ", PSS " + size_text(process.pss_bytes);
        if (const auto slope = process.rss_growth_bytes_per_second) text += ", trend " + rate_text(*slope);
    }
    return text;
}

std::string heap_summary(const Process& process) {
    const Heap& heap = *process.heap;
    if (heap.live_bytes == 0 && !sees_whole_heap(heap)) return none_text(heap, Metric::Live);
    std::string text = fmt::format("{} live{} in {}{}, peak {}", figure_text(heap, Metric::Live),
                                   is_running(process) ? "" : " at the end", estimate_mark(heap.caveats),
                                   counted(heap.live_blocks, heap.from_start ? "block" : "new block"),
                                   figure_text(heap, Metric::Peak));
    if (is_running(process) && metric_value(heap, Metric::Growth)) {
        text += ", trend " + headline_figure(heap, Metric::Growth);
    }
    return text;
}

std::string allocated_summary(const Heap& heap) {
    std::string text = "no call seen";
    if (heap.allocations > 0) {
        text = fmt::format("{} in {}{}", figure_text(heap, Metric::Allocated), estimate_mark(heap.caveats),
                           counted(heap.allocations, "call"));
    }
    if (!heap.allocator.empty()) text += " to " + printable(heap.allocator);
    if (heap.traced_seconds) text += " over " + format_duration(from_seconds(*heap.traced_seconds));
    return text + short_lived_text(heap);
}

std::string summary_table(const Process& process) {
    TextTable table{TextTable::kLeft, TextTable::kLeft};
    if (process.cmdline && process.cmdline->size() > 1) table.add({"Command", command_text(process, kCommandWidth)});
    table.add({"RSS", rss_summary(process)});
    if (const auto before = predating_text(process)) table.add({"Before", *before});
    if (process.heap) {
        table.add({"Heap", heap_summary(process)});
        if (const auto rounding = rounding_text(*process.heap)) table.add({"Rounding", *rounding});
        table.add({"Allocated", allocated_summary(*process.heap)});
    } else if (!process.untraced_reason) {
        table.add({"Heap", "not traced"});
    }
    if (process.kernel) {
        const PageSite sum = sum_of(*process.kernel);
        table.add({"Kernel", fmt::format("~{} still allocated, of ~{}", size_text(page_bytes(sum)),
                                         size_text(sum.faulted_bytes))});
    }
    if (process.pages && !process.pages->of_kernel) {
        const PageSite sum = sum_of(*process.pages);
        const auto resident = sum.resident_bytes ? fmt::format("~{} still resident, ", size_text(page_bytes(sum))) : "";
        table.add({"Pages", fmt::format("{}~{} touched", resident, size_text(sum.faulted_bytes))});
    }
    return table.text("  ");
}

std::string rss_change_section(const Process& process) {
    TextTable table{TextTable::kRight, TextTable::kLeft};
    for (const RssChangePart& part : rss_change_parts(process)) {
        table.add({part.figure, fmt::format("{}{}{}", part.name, part.meaning.empty() ? "" : ": ", part.meaning)});
    }
    return fmt::format("Is it the heap? RSS changed by {} while watched\n{}",
                       change_text(static_cast<double>(process.rss_change->total_bytes)), table.text("  "));
}

std::string rss_change_line(const Process& process) {
    std::string text;
    for (const RssChangePart& part : rss_change_parts(process)) {
        if (part.bytes != 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", part.short_name, part.figure);
    }
    return fmt::format("RSS changed by {}: {}\n", change_text(static_cast<double>(process.rss_change->total_bytes)),
                       text);
}

std::string warning_section(const Warning& warning) {
    std::string text = warning.label;
    std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::toupper(letter); });
    text += fmt::format(": {}\n", warning.text);
    for (const std::string& detail : warning.details) text += fmt::format("  {}\n", detail);
    return warning.next_step.empty() ? text : fmt::format("{}  Next: {}\n", text, warning.next_step);
}

std::string overview_section(const Overview& overview) {
    std::vector<TextTable::Align> columns(overview.figures, TextTable::kRight);
    columns.resize(overview.titles.size(), TextTable::kLeft);
    TextTable table(columns);
    table.add(overview.titles);
    for (const Overview::Row& row : overview.rows) table.add(row.cells);
    std::string text = table.text("");
    for (const std::string& line : overview.footer) text += line + '\n';
    return text;
}

/// A fork that went on to exec without allocating needs no more than its row in the overview.
bool is_passing_copy(const Process& process) {
    return process.forked && process.state == ProcessState::Execed && !has_callers(process) && process.notes.empty();
}

/// The growing processes and OOM victims. Unless `growth_first` is set and one grows, also one per other `fold_key`.
std::vector<const Process*> worth_describing(const std::vector<const Process*>& ranked, bool growth_first) {
    const bool only_growing = growth_first && !ranked.empty() && grows(*ranked.front());
    std::vector<const Process*> chosen;
    std::set<std::string> kinds;
    for (const Process* process : ranked) {
        const bool has_news = has_callers(*process) || process->pages || process->kernel || process->untraced_reason ||
                              !process->notes.empty();
        const bool wanted = process->oom_killed || (!only_growing && has_news);
        const bool first_of_kind = (wanted || chosen.empty()) && kinds.insert(fold_key(*process)).second;
        if (first_of_kind || grows(*process)) chosen.push_back(process);
        if (chosen.size() == kProcessesDescribed) break;
    }
    return chosen;
}

class TextReport {
  public:
    TextReport(const Snapshot& snapshot, const ReportOptions& options)
        : snapshot_(snapshot), options_(options), lists_(snapshot, options.skip_frames) {}

    std::string text() && {
        auto ranked = ranked_processes(snapshot_, options_.growth_first ? Metric::Growth : options_.metric);
        const bool several = ranked.size() > 1;
        if (ranked.empty()) add("No process was recorded.\n");
        for (const Warning& warning : warnings(ranked)) add(warning_section(warning));
        if (several) {
            for (const Overview& table : overviews(ranked, options_.processes.value_or(0)))
                add(overview_section(table));
            std::erase_if(ranked, [](const Process* process) { return is_passing_copy(*process); });
        }

        auto described = options_.processes ? ranked : worth_describing(ranked, options_.growth_first);
        described.resize(std::min(described.size(), options_.processes.value_or(kAll)));
        for (const Process* process : described) {
            if (options_.processes || !several) {
                describe(*process, kAll);
            } else if (process == described.front()) {
                describe(*process, kStacksAmongSeveral);
            } else {
                describe_briefly(*process);
            }
        }

        std::string closing;
        if (ranked.size() > described.size()) {
            closing =
                fmt::format("Details of {} are left out; `heaptap report -p PID` shows any from a saved snapshot.\n",
                            counted(ranked.size() - described.size(), "more program"));
        }
        for (const std::string& remark : snapshot_remarks(snapshot_)) closing += remark + '\n';
        add(closing);
        return std::move(text_);
    }

  private:
    void add(const std::string& section) {
        if (!section.empty()) text_.append(text_.empty() ? "" : "\n").append(section);
    }

    std::string summary(const Process& process, Remarks which) {
        std::string text = heading(process) + summary_table(process);
        for (const std::string& remark : process_remarks(snapshot_, process, which)) {
            // Repeat remarks for a process without a heap, or nothing would say why it has none.
            if (told_.insert(remark).second || !process.heap) text += fmt::format("  {}\n", remark);
        }
        return text;
    }

    /// If a program was traced from its start and ended too soon to show growth, its other figures say more.
    [[nodiscard]] bool opens_with_growth(const Process& process) const {
        const bool ran_briefly = !is_running(process) && !metric_value(*process.heap, Metric::Growth);
        return options_.growth_first && !(ran_briefly && process.heap->from_start);
    }

    /// Not for `explain`, which samples kernel pages only to give its findings stacks.
    static bool lists_kernel(const Process& process) {
        return process.kernel && !process.verdict && !(process.pages && process.pages->of_kernel);
    }

    /// Prints at most `stacks` stacks in full.
    void describe(const Process& process, std::size_t stacks) {
        add(summary(process, Remarks::All));
        std::vector<Metric> listed;
        const auto list = [&](Metric metric, std::size_t limit, bool with_stacks) {
            if (!process.heap || std::ranges::find(listed, metric) != listed.end()) return;
            if (!has_callers(process) && metric != Metric::Growth) return;
            listed.push_back(metric);
            std::size_t none = 0;
            const std::string text = lists_.heap_list(process, metric, limit, with_stacks ? stacks : none);
            told_.insert(text);
            add(text);
        };
        const std::size_t few = std::min(options_.callers, kCallersInLaterLists);

        if (process.pages && options_.pages) add(lists_.page_list(*process.pages, options_.callers, stacks));
        if (lists_kernel(process)) add(lists_.page_list(*process.kernel, options_.callers, stacks));
        if (process.heap && opens_with_growth(process)) list(Metric::Growth, options_.callers, true);
        if (process.rss_change && (options_.growth_first || options_.metric == Metric::Growth)) {
            add(rss_change_section(process));
        }
        const bool points_elsewhere = options_.metric == Metric::Live && !is_running(process);
        if (points_elsewhere && freed_nearly_all(process)) list(Metric::Peak, few, true);
        // The summary has said that no new block is live.
        const bool told = options_.metric == Metric::Live && process.heap && process.heap->live_bytes == 0 &&
                          !sees_whole_heap(*process.heap);
        if (!told) list(options_.metric, listed.empty() ? options_.callers : few, true);
        if (points_elsewhere && has_callers(process) && process.heap->allocated_bytes > process.heap->live_bytes) {
            if (process.heap->peak_bytes > process.heap->live_bytes) list(Metric::Peak, few, false);
            list(Metric::Allocated, few, false);
        }
        if (process.pages && !options_.pages) add(lists_.page_list(*process.pages, options_.callers, stacks));
    }

    /// The summary and the one list that says most, without stacks.
    void describe_briefly(const Process& process) {
        const std::size_t limit = std::min(options_.callers, kCallersInBrief);
        std::size_t stacks = 0;
        std::string text = summary(process, Remarks::Particular);
        if (options_.growth_first && process.rss_change && rss_grows(process)) text += "  " + rss_change_line(process);
        if (lists_kernel(process) && !process.kernel->sites.empty())
            text += lists_.page_list(*process.kernel, limit, stacks);
        if (process.pages && (options_.pages || !has_callers(process))) {
            if (!process.pages->sites.empty()) text += lists_.page_list(*process.pages, limit, stacks);
        } else if (process.heap) {
            Metric metric =
                options_.metric == Metric::Live && freed_nearly_all(process) ? Metric::Peak : options_.metric;
            if (opens_with_growth(process)) metric = Metric::Growth;
            const std::string list = lists_.heap_list(process, metric, limit, stacks);
            const bool is_sentence = std::ranges::count(list, '\n') == 1;
            if (!is_sentence || told_.insert(list).second) text += list;
        }
        add(text);
    }

    const Snapshot& snapshot_;
    const ReportOptions& options_;
    CallerLists lists_;
    std::set<std::string> told_;  // sentences that need no repeating for the next process
    std::string text_;
};

}  // namespace

std::string text_report(const Snapshot& snapshot, const ReportOptions& options) {
    if (snapshot.verdict && asks_for_findings(options))
        return explain_report(snapshot, explanation_of(snapshot), options);
    const auto is_census = [](const Process& process) { return !process.verdict && has_findings(process); };
    if (std::ranges::any_of(snapshot.processes, is_census)) return census_report(snapshot, options);
    // The processes that a daemon or `top` has explained may be unrelated, so each gets its own report.
    std::string text;
    for (const Process& process : snapshot.processes) {
        if (process.verdict && asks_for_findings(options))
            text += explain_report(snapshot, explanation_of(snapshot, {&process}), options) + '\n';
    }
    const auto has_more = [](const Process& process) { return !process.verdict || process.heap || process.pages; };
    if (!text.empty() && std::ranges::none_of(snapshot.processes, has_more)) return text;
    return text + TextReport(snapshot, options).text();
}

}  // namespace heaptap
