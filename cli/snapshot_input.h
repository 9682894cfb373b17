// The options that `report` and `diff` share.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "report/text_report.h"
#include "snapshot/snapshot.h"

namespace heaptap::cli {

/// `--top` and `--skip-frames`, for every command that prints callers.
void add_caller_options(CLI::App& command, ReportOptions& options);

struct SnapshotInput {
    std::vector<int> pids;
    std::vector<std::string> debug_directories;

    /// Adds `--pid` and `--debug-dir`, and `--top` and `--skip-frames`, which go into `options`.
    void add_options(CLI::App& command, ReportOptions& options);
    /// Reads a snapshot, keeps the chosen processes, and gives it what names the debug folders hold.
    [[nodiscard]] Snapshot load(const std::string& path) const;
};

}  // namespace heaptap::cli
