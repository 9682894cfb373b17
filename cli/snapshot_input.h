// The options that `report` and `diff` share.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "report/text/text_report.h"
#include "snapshot/snapshot.h"

namespace heaptap::cli {

struct SnapshotInput {
    std::vector<std::string> pids;
    std::vector<std::string> debug_directories;
    bool debuginfod = false;

    [[nodiscard]] bool gives_names() const { return debuginfod || !debug_directories.empty(); }
    /// Adds `--pid`, `--debug-dir` and `--debuginfod`, and `--top` and `--skip-frames`, which go into `options`.
    void add_options(CLI::App& command, ReportOptions& options);
    /// Reads a snapshot from a file or a daemon, keeps the chosen processes, and symbolises it from the debug folders.
    [[nodiscard]] Snapshot load(const std::string& path) const;
    /// The same, but keeps every process.
    [[nodiscard]] Snapshot load_all(const std::string& path) const;

  private:
    [[nodiscard]] Snapshot read(const std::string& path, bool drop_others) const;
};

}  // namespace heaptap::cli
