// The tables that open a report on several processes.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

struct Overview {
    struct Row {
        const Process* process = nullptr;
        std::vector<std::string> cells;
    };

    std::vector<std::string> titles;  // empty for an unused column
    std::size_t figures = 0;          // how many columns hold figures; the others hold text
    std::vector<Row> rows;
    std::vector<std::string> footer;
};

/// A table of the running processes and one of the ended ones, where there are any, in the order of `ranked`. Ended
/// runs of one program share a row. Each table has room for at least `min_rows`.
std::vector<Overview> overviews(const std::vector<const Process*>& ranked, std::size_t min_rows = 0);

/// Ended processes with the same key share a row.
std::string fold_key(const Process& process);

/// `146 MiB with shared pages counted once (PSS); RSS adds up to 321 MiB`
std::string total_text(const std::vector<const Process*>& running);

}  // namespace heaptap
