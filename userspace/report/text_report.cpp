#include "report/text_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "base/units.h"
#include "report/caller_lists.h"
#include "report/rss_change.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace heaptap {
namespace {

using Detail = CallerLists::Detail;

constexpr std::size_t kProcessesListed = 20;
constexpr std::size_t kCallersInBrief = 5;
constexpr std::size_t kCommandWidth = 100;
constexpr std::size_t kListedCommandWidth = 44;

bool has_ended(const Process& process) { return process.state != ProcessState::Running; }

std::string heading(const Process& process) {
    std::string text = fmt::format("{}, {}", process_title(process), state_text(process));
    for (const std::string& detail : process_details(process)) text += ", " + detail;
    return text + '\n';
}

std::string rss_summary(const Process& process) {
    std::string text = "max " + size_text(process.max_rss_bytes);
    if (!has_ended(process)) {
        text = fmt::format("{}, {}", size_text(process.rss_bytes), text);
        if (const auto slope = process.rss_growth_bytes_per_second) text += ", trend " + rate_text(*slope);
    }
    return text;
}

std::string heap_summary(const Process& process) {
    const Heap& heap = *process.heap;
    std::string text = fmt::format("{} live{} in {}{}, peak {}", figure_text(heap, Metric::Live),
                                   has_ended(process) ? " at the end" : "", estimate_mark(heap.caveats),
                                   counted(heap.live_blocks, "block"), figure_text(heap, Metric::Peak));
    if (!has_ended(process) && metric_value(heap, Metric::Growth))
        text += ", trend " + figure_text(heap, Metric::Growth);
    return text;
}

std::string allocated_summary(const Heap& heap) {
    const std::string_view mark = estimate_mark(heap.caveats);
    std::string text =
        fmt::format("{} in {}{}", figure_text(heap, Metric::Allocated), mark, counted(heap.allocations, "call"));
    if (!heap.allocator.empty()) text += " to " + printable(heap.allocator);
    if (heap.traced_seconds) text += " over " + format_duration(from_seconds(*heap.traced_seconds));
    return text + short_lived_text(heap);
}

std::string summary(const Process& process) {
    TextTable table{TextTable::kLeft, TextTable::kLeft};
    if (process.cmdline && process.cmdline->size() > 1) table.add({"Command", command_text(process, kCommandWidth)});
    table.add({"RSS", rss_summary(process)});
    if (process.heap) {
        table.add({"Heap", heap_summary(process)});
        table.add({"Allocated", allocated_summary(*process.heap)});
    } else if (!process.untraced_reason) {
        table.add({"Heap", "not traced"});
    }
    if (process.pages) table.add({"Pages", fmt::format("~{} touched", size_text(faulted_bytes(*process.pages)))});
    std::string text = heading(process) + table.text("  ");
    for (const std::string& remark : process_remarks(process)) text += fmt::format("  {}\n", remark);
    return text;
}

std::string rss_change(const Process& process) {
    TextTable table{TextTable::kRight, TextTable::kLeft};
    for (const RssChangePart& part : rss_change_parts(process)) {
        table.add({part.figure, fmt::format("{}{}{}", part.name, part.meaning.empty() ? "" : ": ", part.meaning)});
    }
    return fmt::format("Is it the heap? RSS changed by {} while watched\n{}",
                       change_text(static_cast<double>(process.rss_change->total_bytes)), table.text("  "));
}

std::vector<std::string> sections(const Process& process, const ReportOptions& options, CallerLists& lists) {
    std::vector<std::string> parts{summary(process)};
    const bool has_callers = process.heap && !process.heap->sites.empty();
    std::vector<Metric> listed;
    const auto list = [&](Metric metric, std::size_t limit, Detail detail) {
        if (!has_callers || std::ranges::find(listed, metric) != listed.end()) return;
        listed.push_back(metric);
        parts.push_back(lists.heap_list(*process.heap, metric, limit, detail));
    };
    const std::size_t few = std::min(options.callers, kCallersInBrief);

    if (process.pages && options.pages) parts.push_back(lists.page_list(*process.pages, options.callers));
    const bool ran_briefly = has_callers && has_ended(process) && !metric_value(*process.heap, Metric::Growth);
    if (options.growth_first && !(ran_briefly && process.heap->from_start))
        list(Metric::Growth, options.callers, Detail::WithStack);
    if (process.rss_change && (options.growth_first || options.metric == Metric::Growth)) {
        parts.push_back(rss_change(process));
    }
    const bool points_elsewhere = options.metric == Metric::Live && has_ended(process);
    if (points_elsewhere && freed_nearly_all(process)) list(Metric::Peak, few, Detail::WithStack);
    list(options.metric, listed.empty() ? options.callers : few, Detail::WithStack);
    if (points_elsewhere && has_callers && process.heap->allocated_bytes > process.heap->live_bytes) {
        if (process.heap->peak_bytes > process.heap->live_bytes) list(Metric::Peak, few, Detail::OneLine);
        list(Metric::Allocated, few, Detail::OneLine);
    }
    if (process.pages && !options.pages) parts.push_back(lists.page_list(*process.pages, options.callers));
    return parts;
}

std::string overview(const std::vector<const Process*>& processes, std::size_t limit) {
    constexpr auto kRight = TextTable::kRight;
    TextTable table{kRight, kRight, kRight, kRight, kRight, TextTable::kLeft, TextTable::kLeft};
    table.add({"PID", "MAX RSS", "HEAP PEAK", "LIVE", "ALLOCATED", "STATE", "COMMAND"});
    for (std::size_t rank = 0; rank < std::min(limit, processes.size()); rank++) {
        const Process& process = *processes[rank];
        const auto figure = [&](Metric metric) {
            return process.heap ? figure_text(metric_value(*process.heap, metric), metric, process.heap->caveats) : "-";
        };
        table.add({std::to_string(raw(process.pid)), size_text(process.max_rss_bytes), figure(Metric::Peak),
                   figure(Metric::Live), figure(Metric::Allocated), state_text(process),
                   (process.forked ? "[fork] " : "") + command_text(process, kListedCommandWidth)});
    }
    std::string text = table.text("");
    if (processes.size() > limit)
        text += fmt::format("... and {}\n", counted(processes.size() - limit, "smaller program"));
    return text;
}

/// A copy that went on to exec without allocating is told in full by its row of the overview.
bool is_passing_copy(const Process& process) {
    const bool allocated = process.heap && !process.heap->sites.empty();
    return process.forked && process.state == ProcessState::Execed && !allocated && process.notes.empty();
}

}  // namespace

bool freed_nearly_all(const Process& process) {
    return has_ended(process) && process.heap && process.heap->peak_bytes > process.heap->live_bytes * 10;
}

std::vector<const Process*> processes_by_size(const Snapshot& snapshot, Metric metric) {
    using Size = std::tuple<std::optional<double>, std::optional<double>, std::optional<Bytes>>;
    std::vector<std::pair<Size, const Process*>> ranked;
    for (const Process& process : snapshot.processes) {
        Size size{std::nullopt, std::nullopt, process.max_rss_bytes};
        if (process.heap && !process.heap->sites.empty()) {
            const bool by_peak = metric == Metric::Live && freed_nearly_all(process);
            size = {metric_value(*process.heap, by_peak ? Metric::Peak : metric), process.heap->live_bytes,
                    process.max_rss_bytes};
        }
        ranked.emplace_back(size, &process);
    }
    std::ranges::stable_sort(ranked, [](const auto& left, const auto& right) { return left.first > right.first; });
    std::vector<const Process*> processes;
    processes.reserve(ranked.size());
    for (const auto& entry : ranked) processes.push_back(entry.second);
    return processes;
}

std::string text_report(const Snapshot& snapshot, const ReportOptions& options) {
    CallerLists lists(snapshot, options.skip_frames);
    auto processes = processes_by_size(snapshot, options.growth_first ? Metric::Growth : options.metric);
    std::vector<std::string> parts;
    if (processes.empty()) parts.emplace_back("No process was recorded.\n");
    if (processes.size() > 1) {
        parts.push_back(overview(processes, std::max(kProcessesListed, options.processes)));
        std::erase_if(processes, [](const Process* process) { return is_passing_copy(*process); });
    }
    for (std::size_t rank = 0; rank < std::min(options.processes, processes.size()); rank++) {
        for (std::string& part : sections(*processes[rank], options, lists)) parts.push_back(std::move(part));
    }

    std::string closing;
    if (processes.size() > options.processes) {
        closing = fmt::format("Details of {} are left out; `heaptap report -p PID` shows any from a saved snapshot.\n",
                              counted(processes.size() - options.processes, "smaller program"));
    }
    for (const std::string& remark : snapshot_remarks(snapshot)) closing += remark + '\n';
    if (!closing.empty()) parts.push_back(closing);

    std::string text;
    for (const std::string& part : parts) text.append(text.empty() ? "" : "\n").append(part);
    return text;
}

}  // namespace heaptap
