#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// Columns as wide as their widest cells. A column of empty cells takes no room.
class TextTable {
  public:
    enum Align { kLeft, kRight };

    TextTable(std::initializer_list<Align> columns) : columns_(columns) {}
    explicit TextTable(std::vector<Align> columns) : columns_(std::move(columns)) {}

    /// `details` are lines that stand under the row's last column.
    void add(std::vector<std::string> cells, std::vector<std::string> details = {});
    [[nodiscard]] std::string text(std::string_view indent) const;
    [[nodiscard]] std::vector<std::string> lines() const;

  private:
    struct Row {
        std::vector<std::string> cells;
        std::vector<std::string> details;
    };

    std::vector<Align> columns_;
    std::vector<Row> rows_;
};

}  // namespace heaptap
