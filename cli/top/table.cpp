#include "cli/top/table.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace heaptap::top {
namespace {

constexpr int kRoomyName = 12;  // extra width that the last column gets before the others grow

struct Grid {
    std::vector<int> widths;  // 0 for a column that is left out
    int gap = 1;
};

Grid fit_columns(const std::vector<Column>& columns, std::size_t sorted, int width) {
    const std::size_t last = columns.size() - 1;
    std::vector<std::size_t> by_need(last);
    std::iota(by_need.begin(), by_need.end(), 0);
    std::ranges::stable_sort(by_need, {}, [&](std::size_t at) { return at == sorted ? -1 : columns[at].luxury; });

    Grid grid{std::vector<int>(columns.size())};
    int spare = width - columns[last].width;
    int shown = 0;
    for (const std::size_t at : by_need) {
        const int cost = columns[at].width + 1;
        if (at != sorted && spare - cost < columns[at].luxury) break;
        grid.widths[at] = columns[at].width;
        spare -= cost;
        shown++;
    }
    if (spare >= shown + kRoomyName / 2) {
        grid.gap = 2;
        spare -= shown;
    }
    for (const std::size_t at : by_need) {
        const int more = grid.widths[at] == 0 ? 0 : std::clamp((spare - kRoomyName) / 2, 0, columns[at].extra);
        grid.widths[at] += more;
        spare -= more;
    }
    grid.widths[last] = std::max(columns[last].width + spare, 0);
    return grid;
}

Line aligned(Line cell, const Column& column, int width) {
    cell.cut(width);
    return column.left ? cell.pad(width) : Line().pad(width - cell.width()).add(cell);
}

}  // namespace

std::size_t sort_column(const Table& table, const Cursor& cursor) {
    for (const std::string_view title : {cursor.sorted_by, table.sorted_by}) {
        const auto found = std::ranges::find(table.columns, title, &Column::title);
        if (found != table.columns.end()) return found - table.columns.begin();
    }
    return 0;
}

Ranking::Ranking(const Table& table, const Cursor& cursor) : reversed_(cursor.reversed) {
    if (table.rows == 0) return;
    const Column& column = table.columns[sort_column(table, cursor)];
    const double sign = column.smallest_first != reversed_ ? -1 : 1;
    std::optional<Entry> chosen;
    entries_.reserve(table.rows);
    for (Row row = 0; row < table.rows; row++) {
        if (!cursor.filter.empty() && !table.matches(row)) continue;
        Entry entry{.weight = table.weight ? table.weight(row) : 0, .key = table.key(row), .row = row};
        if (column.number) {
            const std::optional<double> number = column.number(row);
            entry.number = number ? *number * sign : -std::numeric_limits<double>::infinity();
        } else {
            entry.name = column.name(row);
        }
        entries_.push_back(entry);
        if (entry.key == cursor.key) chosen = entry;
    }
    if (chosen) {
        selected_ = std::ranges::count_if(entries_, [&](const Entry& entry) { return before(entry, *chosen); });
    } else if (!entries_.empty()) {
        selected_ = std::min(cursor.position, entries_.size() - 1);
    }
}

bool Ranking::before(const Entry& left, const Entry& right) const {
    if (left.number != right.number) return left.number > right.number;
    if (const int order = left.name.compare(right.name); order != 0) return (order < 0) != reversed_;
    if (left.weight != right.weight) return left.weight > right.weight;
    return left.key < right.key;
}

std::vector<Row> Ranking::window(std::size_t first, std::size_t count) {
    first = std::min(first, size());
    const auto begin = entries_.begin() + static_cast<std::ptrdiff_t>(first);
    const auto end = begin + static_cast<std::ptrdiff_t>(std::min(count, size() - first));
    const auto order = [this](const Entry& left, const Entry& right) { return before(left, right); };
    if (first > 0) std::nth_element(entries_.begin(), begin, entries_.end(), order);
    std::nth_element(begin, end, entries_.end(), order);
    std::sort(begin, end, order);
    std::vector<Row> rows;
    for (auto entry = begin; entry != end; ++entry) rows.push_back(entry->row);
    return rows;
}

std::optional<Row> Ranking::at(std::size_t position) {
    return position < size() ? std::optional(window(position, 1).front()) : std::nullopt;
}

Lines table_lines(const Table& table, const Cursor& cursor, const std::vector<Row>& rows, int width) {
    if (table.columns.empty()) return {};
    const std::size_t sorted = sort_column(table, cursor);
    const Grid grid = fit_columns(table.columns, sorted, width);
    Lines lines(rows.size() + 1);
    for (std::size_t at = 0; at < table.columns.size(); at++) {
        const Column& column = table.columns[at];
        const int cells = grid.widths[at];
        if (cells == 0) continue;
        if (const int used = lines.front().width(); used > 0) {
            for (Line& line : lines) line.pad(used + grid.gap, &line == lines.data() ? Style::Heading : Style::Plain);
        }
        Line title(column.title);
        const bool rising = (column.smallest_first || !column.number) != cursor.reversed;
        if (at == sorted) title.add(rising ? glyph("▲", "^") : glyph("▼", "v"));
        lines.front().add(aligned(title, column, cells).restyle(at == sorted ? Style::SortedHeading : Style::Heading));
        for (std::size_t shown = 0; shown < rows.size(); shown++) {
            lines[shown + 1].add(aligned(column.cell(rows[shown], cells), column, cells));
        }
    }
    return lines;
}

}  // namespace heaptap::top
