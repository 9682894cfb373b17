#include <CLI/CLI.hpp>
#include <algorithm>
#include <vector>

#include "base/error.h"
#include "cli/attach.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/diff.h"
#include "cli/doctor.h"
#include "cli/maxrss.h"
#include "cli/report.h"
#include "cli/run.h"
#include "cli/top.h"
#include "inspector/file_inspector.h"
#include "kernel/link_keeper.h"

namespace heaptap::cli {
namespace {

int complain(const char* message, int status) {
    mention(message);
    return status;
}

/// Returns how many words are left for the parser.
int split_off_trailing_words(const std::vector<Command>& commands, const std::vector<std::string>& words) {
    const auto dashes = std::ranges::find(words, "--");
    for (const Command& command : commands) {
        if (command.trailing_words == nullptr || dashes == words.end() || words[1] != command.options->get_name())
            continue;
        command.trailing_words->assign(dashes + 1, words.end());
        return static_cast<int>(dashes - words.begin());
    }
    return static_cast<int>(words.size());
}

int dispatch(int argc, char** argv) {
    CLI::App app("Shows which lines of code make a running process's memory grow.", "heaptap");
    app.set_version_flag("--version", "heaptap " HEAPTAP_VERSION);
    app.require_subcommand(1);
    const std::vector<Command> commands{
        add_run(app),    add_attach(app), add_maxrss(app), add_top(app),
        add_daemon(app), add_report(app), add_diff(app),   add_doctor(app),
    };

    const auto chosen = [&] {
        return std::ranges::find_if(commands, [](const Command& command) { return command.options->parsed(); });
    };
    try {
        app.parse(split_off_trailing_words(commands, {argv, argv + argc}), argv);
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

int main(int argc, char** argv) {
    if (argc == 1 && argv[0] == heaptap::kLinkKeeperName) return heaptap::serve_as_link_keeper();
    if (argc == 1 && argv[0] == heaptap::kInspectorName) return heaptap::serve_as_inspector();
    return heaptap::cli::dispatch(argc, argv);
}
