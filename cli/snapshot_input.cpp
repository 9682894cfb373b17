#include "cli/snapshot_input.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/debuginfod.h"
#include "cli/late_names.h"
#include "cli/report_options.h"
#include "daemon/client.h"
#include "explain/conclusion.h"
#include "report/views/diff.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::cli {

namespace {

/// A URL, a socket, or HOST:PORT where no file has that name.
bool names_a_daemon(const std::string& path) {
    std::error_code missing;
    const auto status = std::filesystem::status(path, missing);
    if (exists(status)) return is_socket(status);
    const std::size_t colon = path.rfind(':');
    return is_url(path) || (colon != std::string::npos && path.find('/') == std::string::npos &&
                            looks_like_pids(path.substr(colon + 1)));
}

}  // namespace

void SnapshotInput::add_options(CLI::App& command, ReportOptions& options) {
    add_pid_option(command, pids, "Only these processes");
    add_caller_options(command, options);
    command
        .add_option("--debug-dir", debug_directories,
                    "Name stripped code from the files in this folder, by build id; may repeat")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->check(CLI::Validator(CLI::ExistingDirectory).description(""));
    add_debuginfod_flag(command, debuginfod);
}

Snapshot SnapshotInput::load(const std::string& path) const { return read(path, true); }
Snapshot SnapshotInput::load_all(const std::string& path) const { return read(path, false); }

Snapshot SnapshotInput::read(const std::string& path, bool drop_others) const {
    const ProcessFilter filter{.pids = parse_pids(pids)};
    Snapshot snapshot = names_a_daemon(path) ? DaemonClient(path).snapshot() : load_snapshot(path);
    if (is_recording(snapshot))
        throw Error("{0} is a recording; `heaptap explain --replay {0} -o FILE` makes a snapshot of it",
                    printable(path));
    const auto is_other = [&](const Process& process) { return !filter.admits(process); };
    if (!pids.empty() && std::ranges::all_of(snapshot.processes, is_other))
        throw Error("{} holds no process with a pid given by --pid", printable(path));
    if (drop_others) std::erase_if(snapshot.processes, is_other);
    if (gives_names()) give_late_names(snapshot, debug_directories, debuginfod);
    return snapshot;
}

}  // namespace heaptap::cli
