#include "report/text/text_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace heaptap {

void TextTable::add(std::vector<std::string> cells, std::vector<std::string> details) {
    cells.resize(columns_.size());
    rows_.push_back({std::move(cells), std::move(details)});
}

std::string TextTable::text(std::string_view indent) const {
    std::vector<std::size_t> widths(columns_.size());
    for (const Row& row : rows_) {
        for (std::size_t column = 0; column < widths.size(); column++) {
            widths[column] = std::max(widths[column], row.cells[column].size());
        }
    }
    std::string text;
    for (const Row& row : rows_) {
        std::string line(indent);
        std::size_t last_start = 0;
        for (std::size_t column = 0; column < widths.size(); column++) {
            last_start = line.size();
            if (widths[column] == 0) continue;
            line += columns_[column] == kLeft ? fmt::format("{:<{}}  ", row.cells[column], widths[column])
                                              : fmt::format("{:>{}}  ", row.cells[column], widths[column]);
        }
        text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
        for (const std::string& detail : row.details) text.append(last_start, ' ').append(detail) += '\n';
    }
    return text;
}

std::vector<std::string> TextTable::lines() const {
    std::istringstream all(text(""));
    std::vector<std::string> lines;
    for (std::string line; std::getline(all, line);) lines.push_back(line);
    return lines;
}

}  // namespace heaptap
