// What `run` and `maxrss` share: starting a command, following it to its end, and exiting as it did.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "trace/tracer/command/startup_hold.h"

namespace heaptap::cli {

struct TracedCommand {
    std::vector<std::string> words;
    std::optional<std::string> user;
    std::optional<std::string> output;
    bool quiet = false;
    bool debuginfod = false;
    std::optional<Duration> duration;
    TraceOptions tracing;
    StartupHold::Reach reach = StartupHold::Reach::Descendants;
    std::function<std::string(const Snapshot&)> report;
};

/// Adds --user, --quiet and the command's words, which go into `command` before `run` is called. heaptap's own failures
/// exit with 125, as in `env`.
Command make_command_runner(CLI::App* options, TracedCommand& command, std::function<int()> run);

/// Prints the report on standard error, and returns the command's exit status.
int run_traced(const TracedCommand& command);

}  // namespace heaptap::cli
