#include "cli/top/site_tables.h"

#include <algorithm>

#include "base/units.h"
#include "callers/frame_names.h"
#include "cli/top/cells.h"
#include "cli/top/charts.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

constexpr int kNameWidth = 37;
constexpr Caveats kEstimate{.sampled = true};

template <typename AnySite>
using Figures = std::function<const AnySite&(Row)>;
using Number = std::function<std::optional<double>(Row)>;

Column sizes(Column column, const Number& number, Metric metric, const Caveats& caveats) {
    column.number = number;
    column.cell = [=](Row row, int) { return figure(number(row), metric, caveats); };
    return column;
}

Column counts(Column column, const Number& number, const Caveats& caveats) {
    column.number = number;
    column.cell = [=](Row row, int) {
        const auto count = static_cast<std::uint64_t>(*number(row));
        return Line(std::string(estimate_mark(caveats)) + format_count(count), Style::Faint);
    };
    return column;
}

Column shares(std::string_view title, int luxury, const Number& number, double total) {
    constexpr int kPercentWidth = 7;
    const auto cell = [=](Row row, int width) {
        if (!number(row) || total <= 0) return dash();
        const double ratio = *number(row) / total;
        const Line percent(percent_text(ratio), ratio > 0 ? Style::Plain : Style::Faint);
        const Line drawn = bar(ratio, width - kPercentWidth, Style::Good);
        return Line().pad(kPercentWidth - 1 - percent.width()).add(percent).add(" ").add(drawn);
    };
    return {.title = title, .width = 13, .extra = 8, .luxury = luxury, .left = true, .cell = cell, .number = number};
}

void add_figures(Table& table, const Process& process, const Figures<Site>& site) {
    const Heap& heap = *process.heap;
    const Caveats caveats = heap.caveats;
    const auto of = [site](Metric metric) -> Number {
        return [=](Row row) { return metric_value(site(row), metric); };
    };
    const auto field = [site](auto member) -> Number { return [=](Row row) { return site(row).*member; }; };
    const Metric main = main_metric(process);
    const bool running = is_running(process);
    std::vector<Column>& columns = table.columns;

    columns.push_back(sizes({"GROWTH", 12, 0, running ? 0 : 30}, of(Metric::Growth), Metric::Growth, caveats));
    columns.push_back(sizes({"LIVE", 9}, of(Metric::Live), Metric::Live, caveats));
    if (caveats.sampled || caveats.windowed) {
        const auto error = [site](Row row, int) {
            const std::string text = error_text(static_cast<double>(site(row).live_bytes), site(row).live_bytes_error);
            return Line(text.empty() ? text : text.substr(std::string_view("+/-").size()), Style::Faint);
        };
        columns.push_back({.title = "+/-", .width = 8, .cell = error, .number = field(&Site::live_bytes_error)});
    }
    if (heap.peak_bytes) columns.push_back(sizes({"AT PEAK", 9}, of(Metric::Peak), Metric::Peak, caveats));
    columns.push_back(shares(main == Metric::Peak ? "  % OF PEAK" : "  % OF LIVE", 3, of(main),
                             metric_value(heap, main).value_or(0)));
    if (caveats.windowed) {
        columns.push_back(sizes({"FATE UNKNOWN", 13, 0, 16}, field(&Site::unknown_fate_bytes), Metric::Live, caveats));
    }
    columns.push_back(counts({"BLOCKS", 12, 0, 20}, field(&Site::live_blocks), caveats));
    columns.push_back(sizes({"ALLOCATED", 10}, of(Metric::Allocated), Metric::Allocated, caveats));
    columns.push_back(counts({"CALLS", 15, 0, 24}, field(&Site::allocations), caveats));
    table.sorted_by = main == Metric::Peak ? "AT PEAK" : "LIVE";
    if (running) table.sorted_by = "GROWTH";
    table.weight = [site](Row row) { return static_cast<double>(site(row).live_bytes); };
    table.if_empty = running && process.tracing ? "No allocation has been seen yet." : "No allocation was seen.";
    if (caveats.incomplete) table.if_empty = "Cannot see: the trace is incomplete, and holds no allocation.";
}

void add_figures(Table& table, const Process& process, const Figures<PageSite>& site) {
    const Number touched = [site](Row row) { return site(row).faulted_bytes; };
    const Number leading = [site](Row row) { return page_bytes(site(row)); };
    const PageSite sum = sum_of(*process.pages);
    if (sum.resident_bytes) table.columns.push_back(sizes({"RESIDENT", 10}, leading, Metric::Live, kEstimate));
    table.columns.push_back(sizes({"TOUCHED", 9}, touched, Metric::Live, kEstimate));
    table.columns.push_back(shares("  % OF PAGES", 0, leading, static_cast<double>(page_bytes(sum))));
    table.sorted_by = sum.resident_bytes ? "RESIDENT" : "TOUCHED";
    table.if_empty = "No page fault was sampled.";
}

Line caller_line(const StackView& stack, int width) {
    return stack.size() == 0 ? Line(kNoStack) : frame_line(stack[stack.caller], width, Style::Strong);
}

/// `shop.cpp:18 < serve:40 < main:9`
Line path_line(const StackView& stack, int width) {
    constexpr std::size_t kStepWidth = 32;
    if (stack.size() == 0) return Line(kNoStack);
    const std::string place = frame_place(stack[stack.caller]);
    Line line(place.empty() ? frame_name(stack[stack.caller]) : place, Style::Place);
    for (std::size_t depth = stack.caller + 1; depth < stack.size() && line.width() < width; depth++) {
        const Frame& frame = stack[depth];
        line.add(glyph(" ← ", " < "), Style::Faint).add(abbreviate(frame_name(frame), kStepWidth));
        if (frame.line) line.add(":" + std::to_string(*frame.line), Style::Place);
        if (frame.function == "main") break;
    }
    return line;
}

template <typename AnySite>
Table callers_of(const Process& process, const Breakdown<AnySite>& all, const std::string& filter) {
    const auto stack = [&](Row row) { return all.stack(*all.main_sites[row]); };
    Table table{.rows = all.callers.size(), .key = [&](Row row) { return all.caller_keys[row]; }, .stack = stack};
    table.matches = [&all, part = lower_case(filter)](Row row) { return all.caller_texts.contains(row, part); };
    add_figures(table, process, Figures<AnySite>([&](Row row) -> const AnySite& { return all.callers[row].sum; }));
    table.columns.push_back({.title = "CALLER",
                             .width = kNameWidth,
                             .left = true,
                             .cell = [stack](Row row, int width) { return caller_line(stack(row), width); },
                             .name = [&](Row row) -> std::string_view { return all.callers[row].name; }});
    return table;
}

template <typename AnySite>
Table stacks_of(const Detail& detail, const Breakdown<AnySite>& all, RowKey caller, const std::string& filter) {
    const auto found = std::ranges::find(all.caller_keys, caller);
    if (found == all.caller_keys.end()) return {.if_empty = "This caller is no longer in the trace."};
    const std::vector<const AnySite*>& sites = all.callers[found - all.caller_keys.begin()].sites;
    const auto stack = [&](Row row) { return all.stack(*sites[row]); };
    Table table{.rows = sites.size(), .key = [&](Row row) { return all.key(*sites[row]); }, .stack = stack};

    // Stacks share their frames, so each is searched once.
    const auto verdicts = std::make_shared<std::vector<std::optional<bool>>>(all.snapshot->frames.size());
    table.matches = [&detail, &sites, verdicts, part = lower_case(filter)](Row row) {
        return std::ranges::any_of(sites[row]->stack, [&](FrameId id) {
            std::optional<bool>& verdict = (*verdicts)[raw(id)];
            if (!verdict) verdict = detail.frame_texts.contains(raw(id), part);
            return *verdict;
        });
    };
    add_figures(table, *detail.process, Figures<AnySite>([&](Row row) -> const AnySite& { return *sites[row]; }));
    const auto line_number = [stack](Row row) -> std::optional<double> {
        const StackView view = stack(row);
        return view.size() == 0 ? std::nullopt : view[view.caller].line;
    };
    table.columns.push_back({.title = "STACK",
                             .width = kNameWidth,
                             .left = true,
                             .cell = [stack](Row row, int width) { return path_line(stack(row), width); },
                             .number = line_number,
                             .smallest_first = true});
    return table;
}

}  // namespace

Table caller_table(const Detail& detail, Kind kind, const std::string& filter) {
    return kind == Kind::Heap ? callers_of(*detail.process, detail.heap, filter)
                              : callers_of(*detail.process, detail.pages, filter);
}

Table stack_table(const Detail& detail, Kind kind, RowKey caller, const std::string& filter) {
    return kind == Kind::Heap ? stacks_of(detail, detail.heap, caller, filter)
                              : stacks_of(detail, detail.pages, caller, filter);
}

Table frame_table(const Detail& detail, const StackView& stack, const std::string& filter) {
    const auto matches = [&detail, stack, part = lower_case(filter)](Row row) {
        return detail.frame_texts.contains(raw((*stack.frames)[row]), part);
    };
    const auto module = [stack](Row row) { return base_name(text_of(stack[row].module)); };
    const auto function = [stack](Row row, int width) {
        const Style style = row == stack.caller ? Style::Strong : Style::Plain;
        return frame_line(stack[row], width, row < stack.caller ? Style::Faint : style);
    };
    return {.rows = stack.size(),
            .columns = {{.title = "#",
                         .width = 4,
                         .cell = [](Row row, int) { return Line(std::to_string(row), Style::Faint); },
                         .number = [](Row row) { return row; },
                         .smallest_first = true},
                        {.title = "MODULE",
                         .width = 14,
                         .extra = 8,
                         .left = true,
                         .cell = [module](Row row, int) { return Line(module(row), Style::Faint); },
                         .name = module},
                        {.title = "FUNCTION",
                         .width = kNameWidth,
                         .left = true,
                         .cell = function,
                         .name = [stack](Row row) { return text_of(stack[row].function); }}},
            .key = [](Row row) { return RowKey{row}; },
            .matches = matches,
            .stack = [stack](Row) { return stack; },
            .if_empty = "No stack could be taken for these bytes."};
}

}  // namespace heaptap::top
