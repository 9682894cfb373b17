#include "cli/snapshot_input.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/late_names.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::cli {

void add_caller_options(CLI::App& command, ReportOptions& options) {
    command.add_option("--top", options.callers, "How many callers to list")
        ->type_name("N")
        ->capture_default_str()
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
    command
        .add_option("--skip-frames", options.skip_frames,
                    "Count functions that match as allocator wrappers; may repeat")
        ->type_name("REGEX")
        ->allow_extra_args(false);
}

void SnapshotInput::add_options(CLI::App& command, ReportOptions& options) {
    command.add_option("-p,--pid", pids, "Only these processes")
        ->type_name("PID,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_caller_options(command, options);
    command
        .add_option("--debug-dir", debug_directories,
                    "Name stripped code from the files in this folder, by build id; may repeat")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
}

Snapshot SnapshotInput::load(const std::string& path) const {
    Snapshot snapshot = load_snapshot(path);
    if (!pids.empty()) {
        std::erase_if(snapshot.processes,
                      [&](const Process& process) { return std::ranges::count(pids, raw(process.pid)) == 0; });
        if (snapshot.processes.empty()) throw Error("{} holds no process with a pid given by --pid", printable(path));
    }
    if (!debug_directories.empty()) {
        for (const std::string& module : give_late_names(snapshot, debug_directories))
            mention("no debug file for " + module);
    }
    return snapshot;
}

}  // namespace heaptap::cli
