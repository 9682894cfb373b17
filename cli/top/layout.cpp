#include "cli/top/layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/timestamp.h"
#include "base/units.h"
#include "callers/frame_names.h"
#include "cli/top/cells.h"
#include "cli/top/panes.h"
#include "cli/top/summaries.h"
#include "report/words/remarks.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

constexpr int kMinTableRows = 5;  // with the heading
constexpr int kMinPaneRows = 5;
constexpr int kMaxStatusRows = 3;
constexpr int kRowsBesideGap = 14;
constexpr int kRowsBesideCharts = 18;
constexpr int kMaxChartRows = 9;

int count(const Lines& lines) { return static_cast<int>(lines.size()); }

Lines at_most(Lines lines, int rows) {
    lines.resize(std::clamp(rows, 0, count(lines)));
    return lines;
}

template <typename AnySite>
std::string caller_name(const Breakdown<AnySite>& all, RowKey key) {
    const auto found = std::ranges::find(all.caller_keys, key);
    return found == all.caller_keys.end() ? "" : all.callers[found - all.caller_keys.begin()].name;
}

Line title_bar(const Model& model, const View& view, const Process* process, int width) {
    constexpr std::size_t kCrumbWidth = 40;
    constexpr int kTitleGap = 4;
    Line path(" heaptap top");
    const auto step = [&](std::string_view name) { path.add(glyph(" › ", " > ")).add(name); };
    if (view.only_ended) step("ended");
    if (process != nullptr) {
        const bool pages = shown_kind(*process, view.kind) == Kind::Pages;
        step(process_title(*process) + (pages ? " page faults" : ""));
        const Detail* detail = model.detail_of(view.opened(Level::Processes));
        if (detail != nullptr && view.level >= Level::Stacks) {
            const RowKey key = view.opened(Level::Callers);
            step(abbreviate(pages ? caller_name(detail->pages, key) : caller_name(detail->heap, key), kCrumbWidth));
        }
    }
    Line status;
    if (view.paused) status.add("PAUSED  ");
    if (!model.failure.empty()) status.add("STALE  ");
    if (process != nullptr) status.add(state_word(*process, model.live)).add("  ");
    const std::string time = format_time(model.overview->time);
    for (const std::string& more :
         {fmt::format("{}  {} ", model.origin, time), time.substr(time.find(' ') + 1) + " "}) {
        if (path.width() + status.width() + Line(more).width() + kTitleGap > width) continue;
        status.add(more);
        break;
    }
    return spread(path, status, width).restyle(Style::Title);
}

using Hint = std::pair<std::string_view, std::string_view>;

/// The keys that apply here, the most important first, since a narrow screen drops the last ones.
std::vector<Hint> key_hints(const Model& model, const View& view, const Process* focused) {
    if (view.sheet != Sheet::None) return {{"Esc", "Close"}, {"Up Down", "Scroll"}};
    std::vector<Hint> hints{{"?", "Help"}, {"q", "Quit"}};
    const bool traceable = model.live && focused != nullptr && is_running(*focused);
    const bool starts = traceable && !focused->tracing && !has_trace(*focused) && view.level == Level::Processes;
    if (view.level != Level::Frames) hints.emplace_back("Enter", starts ? "Trace" : "Open");
    if (view.level != Level::Processes) hints.emplace_back("Esc", "Back");
    if (traceable || (focused != nullptr && focused->verdict)) hints.emplace_back("x", "Explain");
    if (traceable && !starts) hints.emplace_back("t", focused->tracing ? "Stop" : "Trace");
    if (focused != nullptr && focused->heap && focused->pages) {
        hints.emplace_back("Tab", view.kind == Kind::Heap ? "Pages" : "Heap");
    }
    hints.insert(hints.end(), {{"/", "Filter"}, {"<>", "Sort"}});
    if (model.live) hints.insert(hints.end(), {{"p", view.paused ? "Resume" : "Pause"}, {"s", "Save"}});
    if (view.level == Level::Processes) hints.emplace_back("e", view.only_ended ? "All" : "Ended");
    hints.emplace_back("i", "Info");
    return hints;
}

Line key_bar(const Model& model, const View& view, const Process* focused, int width) {
    if (view.typing) {
        Line typed(view.cursor().filter);
        Line line("Filter: ", Style::Label);
        typed.take(typed.width() + line.width() + 1 - width);
        return line.add(typed);
    }
    Line line;
    for (const auto& [key, meaning] : key_hints(model, view, focused)) {
        const Line hint = Line(key, Style::Strong).add(fmt::format(" {} ", meaning), Style::SortedHeading);
        if (line.width() + hint.width() <= width) line.add(hint).add(line.width() < width ? " " : "");
    }
    return line;
}

Lines status_lines(const Model& model, const View& view, int width) {
    Lines lines;
    const auto add = [&](const std::string& text, Style style) {
        if (!text.empty()) append(lines, wrap({}, text, style, width));
    };
    add(model.failure, Style::Alarm);
    add(view.message.text, view.message.is_error ? Style::Alarm : Style::Good);
    add(model.progress, Style::Warning);
    if (!view.typing && !view.cursor().filter.empty()) {
        lines.push_back(Line("Filter: ", Style::Label).add(view.cursor().filter).add("  Esc clears it", Style::Faint));
    }
    return at_most(lines, kMaxStatusRows);
}

Lines summary(const Model& model, const View& view, const Process* process, Size room) {
    if (view.level == Level::Processes) return host_lines(model, room.width);
    if (process == nullptr || view.level != Level::Callers) return {};
    const Detail* detail = model.detail_of(view.opened(Level::Processes));
    Lines lines = warning_lines(process_warnings(*process), room.width);
    if (detail != nullptr) append(lines, verdict_lines(*detail, room.width));
    append(lines, process_lines(*process, room.width));
    append(lines, note_lines(*process, room.width));
    if (const auto file = detail != nullptr ? program_file_remark(*detail->snapshot, *process) : std::nullopt) {
        append(lines, wrap(label("Note"), *file, Style::Faint, room.width));
    }
    const int chart_rows = std::min(room.height - count(lines) - kRowsBesideCharts, kMaxChartRows);
    if (const Lines charts = timeline_lines(*process, room.width, chart_rows); charts.size() > 3) {
        lines.emplace_back();
        append(lines, charts);
    }
    return lines;
}

Lines pane(const Model& model, const View& view, const Table& table, Row row, Size room) {
    switch (view.level) {
        case Level::Processes:
            return process_pane(model, table.key(row), view.kind, room.width, room.height);
        case Level::Callers:
            return stack_pane("Main stack", table.stack(row), room.width, room.height);
        case Level::Stacks:
            return stack_pane("Stack", table.stack(row), room.width, room.height);
        case Level::Frames:
            return frame_pane(table.stack(row), row, room.width);
    }
    return {};
}

/// A short table leaves its room to the pane. The split ignores the filter and the selection, so that nothing jumps.
int table_rows(const Table& table, Level level, int height) {
    if (height < kMinTableRows + kMinPaneRows + 1) return height;
    const int pane_rows = std::max(kMinPaneRows, level == Level::Stacks ? height * 3 / 5 : height / 3);
    return static_cast<int>(std::min<std::size_t>(std::max<std::size_t>(table.rows + 2, 3), height - pane_rows));
}

/// Sparklines keep their colours: in reverse video, a rising one would seem to fall.
void highlight(Line& row) {
    row.restyle(Style::Selected,
                [](const Line::Span& span) { return span.text.find_first_of(L"▁▂▃▄▅▆▇") == std::wstring::npos; });
}

struct Body {
    Lines lines;
    Viewport viewport;
    std::size_t rows = 0;
};

Body table_body(const Model& model, const View& view, Size room) {
    const Table table = current_table(model, view);
    const Cursor& cursor = view.cursor();
    Ranking ranking(table, cursor);
    const int height = table_rows(table, view.level, room.height);
    const auto shown = static_cast<std::size_t>(std::max(height - 1, 1));
    const std::size_t selected = ranking.selected();
    std::size_t first = std::min(cursor.scroll, ranking.size() - std::min(ranking.size(), shown));
    first = std::clamp(first, selected - std::min(selected, shown - 1), selected);

    const std::vector<Row> rows = ranking.window(first, shown);
    Body body{table_lines(table, cursor, rows, room.width), {first, shown, selected}, ranking.size()};
    if (rows.empty()) {
        body.lines.emplace_back(table.rows == 0 ? table.if_empty : "Nothing matches the filter.", Style::Faint);
        return body;
    }
    highlight(body.lines[1 + selected - first]);
    if (height < room.height) {
        body.lines.resize(height);
        append(body.lines, pane(model, view, table, rows[selected - first], {room.width, room.height - height}));
    }
    return body;
}

Body sheet_body(const Model& model, const View& view, const Process* focused, Size room) {
    Lines lines = view.sheet == Sheet::Help   ? help_sheet(room.width)
                  : view.sheet == Sheet::Info ? info_sheet(model, focused, room.width)
                                              : explanation_sheet(model, focused, room.width);
    const int first = static_cast<int>(std::min<std::size_t>(
        view.sheet_scroll, std::clamp(count(lines) - room.height, 0, std::max(count(lines) - 1, 0))));
    lines.erase(lines.begin(), lines.begin() + first);
    return {lines, {static_cast<std::size_t>(first), static_cast<std::size_t>(std::max(room.height, 1))}};
}

}  // namespace

Screen layout(const Model& model, const View& view, Size size) {
    const auto key = focused_process(model, view);
    const Process* focused = key ? model.process(*key) : nullptr;
    const Process* opened = view.level == Level::Processes ? nullptr : focused;

    Lines lines{title_bar(model, view, opened, size.width)};
    append(lines, at_most(trust_lines(model, opened, size.width), std::max(size.height / 4, 1)));
    const Lines status = at_most(status_lines(model, view, size.width), size.height / 4);
    const auto room = [&] { return Size{size.width, size.height - count(lines) - count(status) - 1}; };
    if (view.sheet == Sheet::None) {
        append(lines, at_most(summary(model, view, opened, room()), room().height - kMinTableRows));
        if (room().height >= kRowsBesideGap) lines.emplace_back();
    }
    const Body body =
        view.sheet == Sheet::None ? table_body(model, view, room()) : sheet_body(model, view, focused, room());
    append(lines, body.lines);

    lines.resize(std::max(size.height - count(status) - 1, 0));
    append(lines, status);
    const bool scrolls = body.rows > body.viewport.height && !view.typing && size.width >= 60;
    const Line place(
        scrolls ? fmt::format("{}/{}", format_count(body.viewport.selected + 1), format_count(body.rows)) : "",
        Style::Faint);
    Line keys = key_bar(model, view, focused, size.width - place.width() - (scrolls ? 1 : 0));
    const std::optional<int> caret = view.typing ? std::optional(keys.width()) : std::nullopt;
    lines.push_back(keys.pad(size.width - place.width()).add(place));

    Screen screen{at_most(lines, size.height), body.viewport, caret};
    for (Line& line : screen.lines) line.cut(size.width);
    return screen;
}

}  // namespace heaptap::top
