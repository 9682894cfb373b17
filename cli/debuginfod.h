#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>

#include "cli/progress.h"

namespace heaptap::cli {

/// Adds `--debuginfod`, which is refused at once if DEBUGINFOD_URLS names no server.
void add_debuginfod_flag(CLI::App& command, bool& wanted);

/// Fetches debug files from the servers in DEBUGINFOD_URLS into the cache of debuginfod-find.
class Debuginfod {
  public:
    Debuginfod();

    /// Returns the cache folder that holds the file. Reports any failure but "not found". `module` must be printable.
    std::optional<std::string> fetch(const std::string& build_id, const std::string& module);

  private:
    Progress progress_;
    Duration limit_;
    Instant deadline_;
};

}  // namespace heaptap::cli
