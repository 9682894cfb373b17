// What the commands that print a report share: their options, and the printing.
#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <vector>

#include "report/export/formats.h"

namespace heaptap::cli {

/// `--top` and `--skip-frames`, for every command that prints callers.
void add_caller_options(CLI::App& command, ReportOptions& options);
void add_skip_frames_option(CLI::App& command, std::vector<std::string>& patterns);

/// The options of `census` and `explain`, which both take looks and print findings.
struct FindingsFlags {
    /// `usual_findings` is how many the command lists without `--top`.
    void add_to(CLI::App& command, std::size_t usual_findings);
    /// Throws UsageError for a binary format on a terminal.
    [[nodiscard]] const Format& checked_format() const;
    [[nodiscard]] std::optional<Bytes> memory_limit_bytes() const;

    std::string format = "text";
    std::optional<std::string> output;
    std::optional<std::string> memory_limit;
    std::vector<std::string> debug_directories;
    ReportOptions report;
};

/// Renders the snapshot, and warns if the format cannot show that a figure was not measured.
std::string render_with_warning(const Format& format, const Snapshot& snapshot, const ReportOptions& options);

}  // namespace heaptap::cli
