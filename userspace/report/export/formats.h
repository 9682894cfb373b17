// Chooses among the formats of `heaptap report`.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "report/text/text_report.h"
#include "snapshot/snapshot.h"

namespace heaptap {

struct Format {
    std::string_view name;
    std::string (*render)(const Snapshot&, const ReportOptions&);
    bool stacks_only = false;  // has no way to say that a figure is unknown
    bool gzipped = false;
};

const std::array<Format, 6>& formats();
/// Throws UsageError if there is none of that name.
const Format& format_named(std::string_view name);

/// Returns the lines that a stacks-only format has no place for: the warnings, and that some traced processes lack the
/// chosen figure. Throws Error if all lack it, since an empty profile would read as an empty heap.
std::optional<std::string> check_figure_is_measured(const Snapshot& snapshot, const ReportOptions& options);

}  // namespace heaptap
