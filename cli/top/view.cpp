#include "cli/top/view.h"

#include <algorithm>
#include <climits>
#include <cwchar>
#include <cwctype>
#include <limits>

#include "base/text.h"
#include "cli/top/process_table.h"

namespace heaptap::top {
namespace {

using Verb = Action::Verb;

constexpr std::size_t kMaxFilterLength = 200;
constexpr std::ptrdiff_t kAllTheWay = std::numeric_limits<int>::max();
constexpr Key kClearLine = 0x15;  // Ctrl-U

std::optional<std::ptrdiff_t> distance(Key key, const View& view) {
    const auto page = static_cast<std::ptrdiff_t>(view.page_rows);
    if (key == kUp || (key == 'k' && !view.typing)) return -1;
    if (key == kDown || (key == 'j' && !view.typing)) return 1;
    if (key == kPageUp || key == kPageDown) return key == kPageUp ? -page : page;
    if (key == kHome || key == kEnd) return key == kHome ? -kAllTheWay : kAllTheWay;
    return std::nullopt;
}

std::size_t moved(std::size_t position, std::ptrdiff_t steps) {
    return std::max<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(position) + steps, 0);
}

/// Selects the row `steps` away, by its key. Returns false if the table is empty.
bool move(std::ptrdiff_t steps, const Model& model, View& view) {
    const Table table = current_table(model, view);
    Cursor& cursor = view.cursor();
    Ranking ranking(table, cursor);
    if (ranking.size() == 0) return false;
    cursor.position = std::min(moved(ranking.selected(), steps), ranking.size() - 1);
    cursor.key = table.key(*ranking.at(cursor.position));
    return true;
}

void back_to_top(Cursor& cursor) {
    cursor.key.reset();
    cursor.position = cursor.scroll = 0;
}

void sort_by_neighbour(bool next, const Model& model, View& view) {
    const Table table = current_table(model, view);
    const std::size_t count = table.columns.size();
    if (count == 0) return;
    Cursor& cursor = view.cursor();
    cursor.sorted_by = table.columns[(sort_column(table, cursor) + (next ? 1 : count - 1)) % count].title;
    cursor.reversed = false;
    back_to_top(cursor);
}

void type(Key key, View& view) {
    std::string& filter = view.cursor().filter;
    view.typing = key != kEnter && key != kEscape;
    if (key == kEnter) return;
    if (key == kEscape || key == kClearLine) {
        filter.clear();
        return;
    }
    if (key == kBackspace) {
        if (!filter.empty()) filter.resize(character_start(filter, filter.size() - 1));
    } else if (key > 0 && std::iswprint(key) != 0 && filter.size() < kMaxFilterLength) {
        std::array<char, MB_LEN_MAX> bytes{};
        std::mbstate_t state{};
        const std::size_t length = std::wcrtomb(bytes.data(), key, &state);
        if (length <= bytes.size()) filter.append(bytes.data(), length);
    }
    back_to_top(view.cursor());
}

std::optional<Action> toggle_trace(const Model& model, View& view) {
    const auto key = focused_process(model, view);
    const Process* process = key ? find_process(*model.overview, *key) : nullptr;  // the detail may be older
    if (process == nullptr) return std::nullopt;
    if (!model.live || !is_running(*process)) {
        view.message = {model.live ? "This process has ended." : "A saved snapshot cannot be traced.", true};
        return std::nullopt;
    }
    view.paused = false;
    return Action{process->tracing ? Verb::StopTrace : Verb::StartTrace, process->pid};
}

std::optional<Action> explain(const Model& model, View& view) {
    if (view.level == Level::Processes && !move(0, model, view)) return std::nullopt;
    const Process* process = model.process(view.opened(Level::Processes));
    if (process == nullptr) return std::nullopt;
    view.sheet = Sheet::Explanation;
    view.sheet_scroll = 0;
    if (!model.live || !is_running(*process)) return std::nullopt;
    view.paused = false;
    return Action{Verb::Explain, process->pid};
}

std::optional<Action> open(const Model& model, View& view) {
    if (view.level == Level::Frames || !move(0, model, view)) return std::nullopt;
    const Cursor outer = view.cursor();
    view.level = static_cast<Level>(raw(view.level) + 1);
    view.cursor() = {};
    if (view.level == Level::Stacks && outer.sorted_by != "CALLER") view.cursor().sorted_by = outer.sorted_by;
    if (view.level != Level::Callers) return std::nullopt;
    // Opening a process does not restart a stopped trace, which would wipe its figures.
    const Process& process = *model.process(*outer.key);
    const bool only_watched = model.live && is_running(process) && !process.tracing && !has_trace(process);
    return only_watched ? toggle_trace(model, view) : std::nullopt;
}

void go_back(View& view) {
    if (view.level != Level::Processes) view.level = static_cast<Level>(raw(view.level) - 1);
}

void switch_kind(const Model& model, View& view) {
    const auto key = focused_process(model, view);
    const Process* process = key ? model.process(*key) : nullptr;
    if (process == nullptr || !has_trace(*process)) return;
    if (!process->heap || !process->pages) {
        view.message = {process->heap ? "Page faults are not traced; --pages does that." : "The heap is not traced."};
        return;
    }
    view.kind = view.kind == Kind::Heap ? Kind::Pages : Kind::Heap;
    if (view.level == Level::Processes) return;
    view.level = Level::Callers;
    view.cursor() = {};
}

std::optional<Action> command(Key key, const Model& model, View& view) {
    Cursor& cursor = view.cursor();
    switch (key) {
        case kEnter:
            return open(model, view);
        case kRight:  // never starts a trace, since arrow keys are easily pressed by accident
            if (View opened = view; !open(model, opened)) view = opened;
            break;
        case kEscape:
            if (cursor.filter.empty()) go_back(view);
            cursor.filter.clear();
            break;
        case kLeft:
        case kBackspace:
            go_back(view);
            break;
        case '<':
        case ',':
        case '>':
        case '.':
            sort_by_neighbour(key == '>' || key == '.', model, view);
            break;
        case 'r':
        case 'I':
            cursor.reversed = !cursor.reversed;
            back_to_top(cursor);
            break;
        case '/':
        case '\\':
            view.typing = true;
            break;
        case 'e':
            view.only_ended = !view.only_ended;
            view.level = Level::Processes;
            back_to_top(view.cursor());
            break;
        case kTab:
            switch_kind(model, view);
            break;
        case 'p':
        case ' ':
        case 'Z':
            view.paused = model.live && !view.paused;
            break;
        case '?':
        case 'h':
        case 'i':
            view.sheet = key == 'i' ? Sheet::Info : Sheet::Help;
            view.sheet_scroll = 0;
            break;
        case 't':
            return toggle_trace(model, view);
        case 'x':
            return explain(model, view);
        case 's':
            return Action{Verb::Save};
        case 'q':
            return Action{Verb::Quit};
        default:
            break;
    }
    return std::nullopt;
}

Table without_rows(std::string reason) { return {.if_empty = std::move(reason)}; }

}  // namespace

void View::remember(const Viewport& viewport) {
    page_rows = std::max<std::size_t>(viewport.height, 1);
    if (sheet != Sheet::None) {
        sheet_scroll = viewport.first;
        return;
    }
    cursor().scroll = viewport.first;
    cursor().position = viewport.selected;
}

Kind shown_kind(const Process& process, Kind chosen) {
    if (process.heap && process.pages) return chosen;
    return process.pages ? Kind::Pages : Kind::Heap;
}

Table current_table(const Model& model, const View& view) {
    const std::string& filter = view.cursor().filter;
    if (view.level == Level::Processes) return process_table(model, view.only_ended, filter);

    const Process* process = model.process(view.opened(Level::Processes));
    if (process == nullptr) return without_rows("This process is no longer recorded.");
    if (!has_trace(*process)) {
        const bool can_start = model.live && is_running(*process) && !process->tracing;
        return without_rows(can_start ? "Not traced. Press t to trace it." : "No callers were traced.");
    }
    const Detail* detail = model.detail_of(view.opened(Level::Processes));
    if (detail == nullptr) return without_rows("Reading its callers...");
    const Kind kind = shown_kind(*process, view.kind);
    if (view.level == Level::Callers) return caller_table(*detail, kind, filter);

    Table stacks = stack_table(*detail, kind, view.opened(Level::Callers), filter);
    if (view.level == Level::Stacks) return stacks;
    for (Row row = 0; row < stacks.rows; row++) {
        if (stacks.key(row) == view.opened(Level::Stacks)) return frame_table(*detail, stacks.stack(row), filter);
    }
    return without_rows("This stack is no longer in the trace.");
}

std::optional<RowKey> focused_process(const Model& model, const View& view) {
    if (view.level != Level::Processes) return view.opened(Level::Processes);
    const Table table = current_table(model, view);
    Ranking ranking(table, view.cursor());
    const auto row = ranking.at(ranking.selected());
    return row ? std::optional(table.key(*row)) : std::nullopt;
}

std::optional<Action> press(Key key, const Model& model, View& view) {
    view.message = {};
    const auto steps = distance(key, view);
    if (view.sheet != Sheet::None && steps) {
        view.sheet_scroll = moved(view.sheet_scroll, *steps);
    } else if (view.sheet != Sheet::None) {
        view.sheet = Sheet::None;
    } else if (steps) {
        move(*steps, model, view);
    } else if (view.typing) {
        type(key, view);
    } else {
        return command(key, model, view);
    }
    return std::nullopt;
}

}  // namespace heaptap::top
