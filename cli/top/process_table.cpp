#include "cli/top/process_table.h"

#include <algorithm>

#include "cli/top/cells.h"
#include "cli/top/charts.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

using Listed = std::shared_ptr<const std::vector<const Process*>>;
using Figure = std::optional<double> (*)(const Process&);

/// When a column applies to a process. Otherwise it shows a dash, which is not the same as `unknown`.
enum class Applies : std::uint8_t { Always, WhileRunning, WithHeap, WithRunningHeap };

bool holds(Applies when, const Process& process) {
    const bool needs_heap = when == Applies::WithHeap || when == Applies::WithRunningHeap;
    const bool needs_life = when == Applies::WhileRunning || when == Applies::WithRunningHeap;
    return (!needs_heap || process.heap) && (!needs_life || is_running(process));
}

/// Completes `column` with cells that show `measure`.
Column measured(Column column, const Listed& listed, Applies when, Metric metric, Figure measure) {
    column.number = [=](Row row) { return holds(when, *(*listed)[row]) ? measure(*(*listed)[row]) : std::nullopt; };
    column.cell = [=](Row row, int) {
        const Process& process = *(*listed)[row];
        if (!holds(when, process)) return dash();
        const bool of_heap = when == Applies::WithHeap || when == Applies::WithRunningHeap;
        return figure(measure(process), metric, of_heap ? process.heap->caveats : Caveats{});
    };
    return column;
}

template <auto Member>
std::optional<double> member(const Process& process) {
    return process.*Member;
}

template <Metric Which>
Column heap_column(Column column, const Listed& listed, Applies when) {
    column = measured(std::move(column), listed, when, Which,
                      [](const Process& process) { return metric_value(*process.heap, Which); });
    column.cell = [=](Row row, int) {
        return holds(when, *(*listed)[row]) ? figure(*(*listed)[row]->heap, Which) : dash();
    };
    return column;
}

Column rss_change_column(const Listed& listed) {
    Column column =
        measured({"CHANGE", 9, 0, 1}, listed, Applies::WhileRunning, Metric::Live,
                 [](const Process& process) -> std::optional<double> { return watched_rss_change(process); });
    column.cell = [listed, number = column.number](Row row, int) {
        const Process& process = *(*listed)[row];
        if (const auto change = number(row)) {
            return Line(change_text(*change), rss_grows(process) ? Style::Warning : Style::Faint);
        }
        return is_running(process) ? Line(process.rss_change ? "new" : kUnknown, Style::Faint) : dash();
    };
    return column;
}

Line sparkline(const Process& process, int width) {
    const Style moving = rss_grows(process) ? Style::Warning : Style::Good;
    const ChartValues rss = series(process, &TimelinePoint::rss_bytes);
    return chart(rss, width, 1, is_running(process) && rss.highest > rss.lowest ? moving : Style::Faint).front();
}

const std::string& group_name(const Process& process) {
    return process.container.empty() ? process.unit : process.container;
}

Line command(const Process& process, int width) {
    const Style style = is_running(process) ? Style::Strong : Style::Faint;
    Line line(process.comm, style);
    const std::string whole = command_text(process, width);
    if (whole.starts_with(process.comm)) return line.add(whole.substr(process.comm.size()), Style::Faint);
    return line.width() + 4 < width ? line.add("  ").add(whole, Style::Faint) : line;
}

bool matches(const Process& process, const std::string& filter, bool live) {
    const auto has = [&](const std::string& text) { return contains_ignoring_case(text, filter); };
    std::string words;
    if (process.cmdline) {
        for (const std::string& word : *process.cmdline) words.append(word).append(" ");
    }
    return has(process.comm) || has(words) || has(process.unit) || has(process.container) ||
           std::to_string(raw(process.pid)).starts_with(filter) || state_word(process, live) == filter;
}

std::vector<Column> columns(const Listed& listed, bool live) {
    const auto at = [listed](Row row) -> const Process& { return *(*listed)[row]; };
    int pid_width = 5;
    for (const Process* process : *listed) {
        pid_width = std::max<int>(pid_width, std::to_string(raw(process->pid)).size());
    }
    const Column growth = measured({"RSS GROWTH", 11, 0, 2}, listed, Applies::WhileRunning, Metric::Growth,
                                   member<&Process::rss_growth_bytes_per_second>);
    std::vector<Column> result{
        {.title = "PID",
         .width = pid_width,
         .cell = [at](Row row, int) { return Line(std::to_string(raw(at(row).pid))); },
         .number = [at](Row row) { return raw(at(row).pid); },
         .smallest_first = true},
        measured({"RSS", 8}, listed, Applies::WhileRunning, Metric::Live, member<&Process::rss_bytes>),
        measured({"MAX RSS", 8}, listed, Applies::Always, Metric::Live, member<&Process::max_rss_bytes>),
        rss_change_column(listed),
        measured({"PSS", 8, 0, 17}, listed, Applies::WhileRunning, Metric::Live, member<&Process::pss_bytes>),
        {.title = "TREND",
         .width = 7,
         .extra = 17,
         .left = true,
         .cell = [at](Row row, int width) { return sparkline(at(row), width); },
         .number = growth.number},
        growth,
        heap_column<Metric::Live>({"LIVE", 9}, listed, Applies::WithHeap),
        heap_column<Metric::Growth>({"HEAP GROWTH", 12, 0, 14}, listed, Applies::WithRunningHeap),
        heap_column<Metric::Peak>({"HEAP PEAK", 10, 0, 16}, listed, Applies::WithHeap),
        measured({"ALLOC/s", 9}, listed, Applies::WithHeap, Metric::Allocated, allocation_rate),
        {.title = "STATE",
         .width = 10,
         .left = true,
         .cell = [at, live](Row row, int) { return Line(state_word(at(row), live), state_style(at(row))); },
         .name = [at, live](Row row) { return state_word(at(row), live); }},
    };
    if (std::ranges::any_of(*listed, [](const Process* process) { return !group_name(*process).empty(); })) {
        result.push_back({.title = "UNIT/CONTAINER",
                          .width = 16,
                          .extra = 8,
                          .luxury = 18,
                          .left = true,
                          .cell = [at](Row row, int) { return Line(group_name(at(row)), Style::Faint); },
                          .name = [at](Row row) -> std::string_view { return group_name(at(row)); }});
    }
    result.push_back({.title = "COMMAND",
                      .width = 15,
                      .left = true,
                      .cell = [at](Row row, int width) { return command(at(row), width); },
                      .name = [at](Row row) -> std::string_view { return at(row).comm; }});
    return result;
}

}  // namespace

bool is_listed(const Process& process) {
    return !process.forked || process.state != ProcessState::Execed || (process.heap && process.heap->allocations > 0);
}

Table process_table(const Model& model, bool only_ended, const std::string& filter) {
    const Snapshot* snapshot = model.overview.get();
    const auto listed = std::make_shared<std::vector<const Process*>>();
    for (const Process& process : snapshot->processes) {
        if (is_listed(process) && !(only_ended && is_running(process))) listed->push_back(&process);
    }
    const bool any_runs = std::ranges::any_of(*listed, [](const Process* process) { return is_running(*process); });
    const char* none = model.live ? "No process matches the selector yet." : "No process was recorded.";
    return {.rows = listed->size(),
            .columns = columns(listed, model.live),
            .sorted_by = any_runs ? "RSS" : "MAX RSS",
            .key = [=](Row row) { return process_key(*snapshot, *(*listed)[row]); },
            .weight = [=](Row row) { return static_cast<double>((*listed)[row]->max_rss_bytes.value_or(0)); },
            .matches = [=, live = model.live](Row row) { return matches(*(*listed)[row], filter, live); },
            .if_empty = only_ended ? "No process has ended. Press e for all processes." : none};
}

}  // namespace heaptap::top
