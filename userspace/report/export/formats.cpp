#include "report/export/formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "report/export/chrome_trace.h"
#include "report/export/folded.h"
#include "report/export/pprof.h"
#include "report/html/html_report.h"
#include "report/views/growth.h"
#include "report/views/holder_sites.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

/// Whether to profile the findings: the snapshot is from `explain`, or from a daemon's /explain.
bool profiles_findings(const Snapshot& snapshot, const ReportOptions& options) {
    const auto has_only_findings = [](const Process& process) { return process.verdict && !process.heap; };
    return asks_for_findings(options) && !snapshot.processes.empty() &&
           (snapshot.verdict || std::ranges::all_of(snapshot.processes, has_only_findings));
}

std::string folded(const Snapshot& snapshot, const ReportOptions& options) {
    if (profiles_findings(snapshot, options)) return findings_to_folded(snapshot, options.metric);
    if (!options.pages && has_only_censuses(snapshot)) return holders_to_folded(snapshot);
    return options.pages ? pages_to_folded(snapshot) : to_folded(snapshot, options.metric);
}

std::string pprof(const Snapshot& snapshot, const ReportOptions& options) {
    if (profiles_findings(snapshot, options)) return findings_to_pprof(snapshot, options.metric);
    if (!options.pages && has_only_censuses(snapshot)) return holders_to_pprof(snapshot);
    return options.pages ? pages_to_pprof(snapshot) : to_pprof(snapshot, options.metric);
}

std::optional<std::string> missing_figure(const Snapshot& snapshot, const ReportOptions& options) {
    const auto any = [&](auto condition) { return std::ranges::any_of(snapshot.processes, condition); };
    const bool has_pages = any([](const Process& process) { return process.pages.has_value(); });
    if (options.pages && !has_pages) throw Error("the snapshot holds no page faults; trace with --pages");
    if (options.pages) return std::nullopt;
    if (has_only_censuses(snapshot)) {
        if (options.metric != Metric::Live) throw Error("a census tells only what is live; leave out --metric");
        const auto unread = std::ranges::count_if(snapshot.processes, [](const Process& each) { return !each.census; });
        if (unread == 0) return std::nullopt;
        return fmt::format("left out {} whose heap could not be read; the text report says why",
                           counted(unread, "process"));
    }
    if (!any([](const Process& process) { return process.heap.has_value(); })) {
        throw Error("the snapshot holds no traced heap{}", has_pages ? "; try --metric pages" : "");
    }

    const auto has_figure = [&](const Process& process) {
        return process.heap && metric_value(*process.heap, options.metric);
    };
    if (!any(has_figure))
        throw Error("{} is unknown, as {}", metric_name(options.metric), why_unmeasured(options.metric));
    const auto lacking = std::ranges::count_if(snapshot.processes, [&](const Process& process) {
        return (process.heap || process.untraced_reason) && !has_figure(process);
    });
    if (lacking == 0) return std::nullopt;
    return fmt::format("left out {} with no figure for --metric {}; the text report says why",
                       counted(lacking, "process"), metric_name(options.metric));
}

}  // namespace

const std::array<Format, 6>& formats() {
    static constexpr std::array<Format, 6> kFormats{{
        {"text", text_report},
        {"json", [](const Snapshot& snapshot, const ReportOptions&) { return to_json(snapshot); }},
        {.name = "pprof", .render = pprof, .stacks_only = true, .gzipped = true},
        {.name = "folded", .render = folded, .stacks_only = true},
        {"html", html_report},
        {"trace", [](const Snapshot& snapshot, const ReportOptions&) { return to_chrome_trace(snapshot); }},
    }};
    return kFormats;
}

const Format& format_named(std::string_view name) {
    const auto* format = std::ranges::find(formats(), name, &Format::name);
    if (format == formats().end()) throw UsageError("there is no format '{}'", printable(name));
    return *format;
}

std::optional<std::string> check_figure_is_measured(const Snapshot& snapshot, const ReportOptions& options) {
    if (profiles_findings(snapshot, options)) {
        const auto lacking =
            std::ranges::count_if(snapshot.processes, [](const Process& each) { return each.findings.empty(); });
        if (std::cmp_equal(lacking, snapshot.processes.size()))
            throw Error("the snapshot holds no findings; the text report says why");
        if (lacking == 0) return std::nullopt;
        return fmt::format("left out {} without findings; the text report says why", counted(lacking, "process"));
    }
    std::vector<std::string> lines;
    if (auto missing = missing_figure(snapshot, options)) lines.push_back(std::move(*missing));
    for (const Warning& warning : warnings(ranked_processes(snapshot, options.metric))) {
        lines.push_back(warning_line(warning));
    }
    return lines.empty() ? std::nullopt : std::optional(fmt::to_string(fmt::join(lines, "\n")));
}

}  // namespace heaptap
