#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <vector>

#include "base/error.h"
#include "cli/command.h"
#include "cli/diff.h"
#include "cli/report.h"

namespace heaptap::cli {
namespace {

int complain(const char* message, int status) {
    std::fputs(fmt::format("heaptap: {}\n", message).c_str(), stderr);
    return status;
}

int dispatch(int argc, char** argv) {
    CLI::App app("Shows which lines of code make a running process's memory grow.", "heaptap");
    app.set_version_flag("--version", "heaptap " HEAPTAP_VERSION);
    app.require_subcommand(1);
    const std::vector<Command> commands{
        add_report(app),
        add_diff(app),
    };

    const auto chosen = [&] {
        return std::ranges::find_if(commands, [](const Command& command) { return command.options->parsed(); });
    };
    try {
        app.parse(argc, argv);
        return chosen()->run();
    } catch (const CLI::ParseError& error) {
        if (app.exit(error) == 0) return kSuccess;
        return chosen() == commands.end() ? kUsage : chosen()->usage_status;
    } catch (const UsageError& error) {
        return complain(error.what(), chosen() == commands.end() ? kUsage : chosen()->usage_status);
    } catch (const std::exception& error) {
        return complain(error.what(), chosen() == commands.end() ? kFailure : chosen()->failure_status);
    }
}

}  // namespace
}  // namespace heaptap::cli

int main(int argc, char** argv) { return heaptap::cli::dispatch(argc, argv); }
