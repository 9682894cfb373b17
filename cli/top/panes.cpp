#include "cli/top/panes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/timestamp.h"
#include "callers/frame_names.h"
#include "cli/top/cells.h"
#include "cli/top/summaries.h"
#include "cli/top/view.h"
#include "report/text/explain_report.h"
#include "report/text/findings_text.h"
#include "report/words/remarks.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

struct Entry {
    std::string_view term;
    std::string_view meaning;
};

constexpr auto kHelp = std::to_array<Entry>({
    {"Enter", "open: process, callers, stacks, frames; traces a watched process"},
    {"Esc Left", "go back; Esc first clears the filter"},
    {"Up Down", "select a row; also j k PgUp PgDn Home End"},
    {"< >", "sort by the previous or next column; r reverses"},
    {"/", "filter by name, pid, command, unit, container or source file"},
    {"x", "explain the process: does it grow, what holds the memory, which line"},
    {"t", "stop tracing the process, or start again from zero"},
    {"Tab", "switch between heap callers and page-fault callers"},
    {"e", "show only ended processes, or all again"},
    {"i", "all that is known of the process and of its figures"},
    {"p Space", "pause the view; tracing goes on"},
    {"s q", "save a snapshot in the current folder; quit"},
    {},
    {"~", "an estimate; +/- is one standard error"},
    {"-", "does not apply; unknown means that it could not be measured"},
    {"coverage", "the share of the time that probes were in place"},
    {"overhead", "the time that probes add, then the budget for it"},
    {"watched", "only its RSS is followed, and it takes no probe"},
    {"windowed", "the budget pauses the probes; live bytes rest on evidence"},
});

Line rule(const Line& title, int width) {
    const std::string_view stroke = glyph("─", "-");
    Line line = Line(stroke, Style::Faint).add(" ").add(title).add(" ").cut(width);
    std::string rest;
    for (int column = line.width(); column < width; column++) rest += stroke;
    return line.add(rest, Style::Faint);
}

bool is_cut_short(const StackView& stack) { return !stack.end.empty() && stack.end != "root"; }
std::string cut_short_text(const StackView& stack) { return fmt::format("(stack cut short: {})", stack.end); }

Lines top_callers_lines(const Detail& detail, Kind kind, int width, int height) {
    const Table table = caller_table(detail, shown_kind(*detail.process, kind), "");
    if (table.rows == 0) return {Line(table.if_empty, Style::Faint)};
    Lines lines = table_lines(table, {}, Ranking(table, {}).window(0, height - 1), width);
    lines.front().restyle(Style::Label);
    return lines;
}

}  // namespace

Lines process_pane(const Model& model, RowKey key, Kind kind, int width, int height) {
    constexpr int kCallerRows = 6;
    constexpr int kMaxChartRows = 8;
    const Process& process = *find_process(*model.overview, key);
    const Detail* detail = model.detail_of(key);
    const bool has_callers = detail != nullptr && has_trace(*detail->process);
    Lines lines{rule(Line(process_title(process), Style::Strong), width)};
    const auto room = [&] { return height - static_cast<int>(lines.size()); };

    Lines figures = process_lines(process, width);
    if (process.tracing || !model.live) append(figures, note_lines(process, width));
    if (has_trace(process) && std::ssize(figures) + kCallerRows > room()) figures.resize(1);
    append(lines, figures);
    if (has_callers) append(lines, verdict_lines(*detail, width));
    const int chart_rows = std::min(room() - (has_trace(process) ? kCallerRows + 2 : 1), kMaxChartRows);
    if (const Lines charts = timeline_lines(process, width, chart_rows); charts.size() > 3) {
        lines.emplace_back();
        append(lines, charts);
    }
    if (has_callers && room() > 1) {
        if (room() > kCallerRows && lines.size() > 1) lines.emplace_back();
        append(lines, top_callers_lines(*detail, kind, width, room()));
    }
    return lines;
}

Lines stack_pane(std::string_view title, const StackView& stack, int width, int height) {
    Lines lines{rule(Line(title, Style::Strong), width)};
    const auto rows = static_cast<std::size_t>(std::max(height - 1, 2));
    const std::size_t ending = is_cut_short(stack) ? 1 : 0;
    // If the stack does not fit, drop the allocator's wrappers first.
    std::size_t depth = stack.size() + ending <= rows ? 0 : stack.caller;
    const std::size_t end = stack.size() - depth + ending <= rows ? stack.size() : depth + rows - 1;
    for (; depth < end; depth++) {
        Line line(depth == stack.caller ? "  at " : "  by ", Style::Faint);
        if (depth < stack.caller) line = Line("  in ", Style::Faint);
        const Style style = depth == stack.caller ? Style::Strong : Style::Plain;
        line.add(frame_line(stack[depth], width - line.width(), depth < stack.caller ? Style::Faint : style));
        lines.push_back(line);
    }
    if (end < stack.size()) {
        lines.emplace_back("  ... " + counted(stack.size() - end, "more frame"), Style::Faint);
    } else if (is_cut_short(stack)) {
        lines.emplace_back("  " + cut_short_text(stack), Style::Warning);
    }
    return lines;
}

Lines frame_pane(const StackView& stack, std::size_t depth, int width) {
    const Frame& frame = stack[depth];
    Line title(fmt::format("Frame {}{}", depth, frame.inlined ? ", inlined into the next" : ""), Style::Strong);
    if (is_cut_short(stack)) title.add(" " + cut_short_text(stack), Style::Warning);
    Lines lines{rule(title, width)};
    if (frame.file) {
        const std::string line = frame.line ? fmt::format(":{}", *frame.line) : "";
        append(lines, wrap(label("Source"), *frame.file + line, Style::Place, width));
    }
    if (frame.module) {
        const std::string offset = frame.offset ? fmt::format("+{:#x}", *frame.offset) : "";
        append(lines, wrap(label("Code"), *frame.module + offset, Style::Plain, width));
    }
    append(lines, wrap(label("Name"), frame.function.value_or(frame_name(frame)), Style::Plain, width));
    return lines;
}

Lines help_sheet(int width) {
    constexpr int kTermWidth = 11;
    Lines lines;
    for (const Entry& entry : kHelp) {
        append(lines,
               wrap(Line(" ").add(entry.term, Style::Label).pad(kTermWidth), entry.meaning, Style::Plain, width));
    }
    return lines;
}

Lines info_sheet(const Model& model, const Process* process, int width) {
    constexpr std::size_t kCommandWidth = 2000;
    Lines lines(1);
    const auto add = [&](std::string_view name, const std::string& text) {
        if (!text.empty()) append(lines, wrap(label(name), text, Style::Plain, width));
    };
    if (process != nullptr) {
        std::string title = fmt::format("{}, {}", process_title(*process), state_text(*process));
        for (const std::string& detail : process_details(*process)) title += ", " + detail;
        add("Process", title);
        add("Command", command_text(*process, kCommandWidth));
        add("Started", format_time(process->started));
        add("Ended", process->ended ? format_time(*process->ended) : "");
        append(lines, warning_lines(process_warnings(*process), width));
        append(lines, process_lines(*process, width));
        lines.emplace_back();
        const bool detailed = model.detail && model.detail->process == process;
        for (const std::string& remark :
             process_remarks(detailed ? *model.detail->snapshot : *model.overview, *process)) {
            add("Note", remark);
        }
    }
    for (const std::string& remark : snapshot_remarks(*model.overview)) add("Note", remark);
    return lines;
}

Lines explanation_sheet(const Model& model, const Process* process, int width) {
    using Part = Paragraph::Part;
    constexpr int kNumberWidth = 4;
    Lines lines(1);
    if (process == nullptr || !process->verdict) {
        const bool may_come = model.live && process != nullptr && is_running(*process);
        lines.emplace_back(may_come ? "No findings yet." : "This process was not explained.", Style::Faint);
        return lines;
    }
    const Snapshot& snapshot =
        model.detail && model.detail->process == process ? *model.detail->snapshot : *model.overview;
    const Explanation explanation = explanation_of(snapshot, {process});
    const bool is_well = explanation.verdict == GrowthVerdict::Steady || explanation.verdict == GrowthVerdict::Filling;
    const Style verdict_style = is_well ? Style::Good : Style::Warning;
    Part section = Part::Verdict;
    for (const auto& [part, name, text] :
         explanation_paragraphs(snapshot, explanation, FindingsOptions::kDefaultLimit)) {
        if (part != Part::Detail && std::exchange(section, part) != part) lines.emplace_back();
        const Line opening =
            part == Part::Fact ? label(name) : Line(name).pad(part == Part::Verdict ? 0 : kNumberWidth);
        const Style style = part == Part::Verdict   ? verdict_style
                            : part == Part::Finding ? Style::Strong
                                                    : Style::Plain;
        // Wrapping would undo the alignment of frames and columns.
        const Line whole = Line(opening).add(text, style);
        append(lines, whole.width() <= width ? Lines{whole} : wrap(opening, text, style, width));
    }
    return lines;
}

}  // namespace heaptap::top
