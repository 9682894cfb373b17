// A list that sorts, filters and scrolls. Only the rows in sight are put in order and turned into text, so the cost of
// drawing is linear in the number of rows.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/top/line.h"
#include "cli/top/model.h"

namespace heaptap::top {

using Row = std::size_t;

struct Column {
    std::string_view title;
    int width = 0;   // the minimum
    int extra = 0;   // how much wider it may grow; the last column takes all that is left
    int luxury = 0;  // the higher, the wider the terminal must be to show it
    bool left = false;
    std::function<Line(Row, int width)> cell;
    std::function<std::optional<double>(Row)> number;  // sorts largest first
    std::function<std::string_view(Row)> name;         // or else by this, from A to Z
    bool smallest_first = false;
};

struct Table {
    std::size_t rows = 0;
    std::vector<Column> columns;
    std::string_view sorted_by;  // a column's title, until the user chooses
    std::function<RowKey(Row)> key;
    std::function<double(Row)> weight;  // breaks ties, largest first
    std::function<bool(Row)> matches;   // the filter that the table was made with
    std::function<StackView(Row)> stack;
    std::string if_empty;
};

/// The selection, scroll position, sort order and filter of one table.
struct Cursor {
    std::optional<RowKey> key;  // the selected row; if empty, the row at `position`
    std::size_t position = 0;
    std::size_t scroll = 0;
    std::string_view sorted_by;
    bool reversed = false;
    std::string filter;
};

std::size_t sort_column(const Table& table, const Cursor& cursor);

/// The rows that pass the filter, in the cursor's order. Rows without a figure come last in both directions.
class Ranking {
  public:
    Ranking(const Table& table, const Cursor& cursor);

    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    /// The position of the selected row.
    [[nodiscard]] std::size_t selected() const { return selected_; }
    std::vector<Row> window(std::size_t first, std::size_t count);
    /// Empty past the end.
    std::optional<Row> at(std::size_t position);

  private:
    struct Entry {
        double number = 0;
        std::string_view name;
        double weight = 0;
        RowKey key{};
        Row row = 0;
    };
    [[nodiscard]] bool before(const Entry& left, const Entry& right) const;

    std::vector<Entry> entries_;
    bool reversed_;
    std::size_t selected_ = 0;
};

/// The heading, then `rows`, with as many columns as fit. The sorted column is always among them.
Lines table_lines(const Table& table, const Cursor& cursor, const std::vector<Row>& rows, int width);

}  // namespace heaptap::top
