#pragma once

#include <CLI/App.hpp>
#include <memory>
#include <optional>
#include <string>

#include "cli/progress.h"

struct debuginfod_client;

namespace heaptap::cli {

/// Adds `--debuginfod`, which is refused at once if DEBUGINFOD_URLS names no server.
void add_debuginfod_flag(CLI::App& command, bool& wanted);

/// Fetches debug files from the servers in DEBUGINFOD_URLS into libdebuginfod's cache.
class Debuginfod {
  public:
    /// Throws Error if libdebuginfod is not installed.
    Debuginfod();

    /// The folder that then holds the file. A failure other than its absence is mentioned. `module` must be printable.
    std::optional<std::string> fetch(const std::string& build_id, const std::string& module);

  private:
    static int on_progress(debuginfod_client* client, long done, long total);

    std::shared_ptr<debuginfod_client> client_;
    Progress progress_;
    std::string module_;
    Duration limit_;
    Instant deadline_;
};

}  // namespace heaptap::cli
