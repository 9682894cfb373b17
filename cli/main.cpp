#include <nss.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <vector>

#include "base/error.h"
#include "cli/arguments.h"
#include "cli/attach.h"
#include "cli/census.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/diff.h"
#include "cli/doctor.h"
#include "cli/explain.h"
#include "cli/maxrss.h"
#include "cli/report.h"
#include "cli/room_watch.h"
#include "cli/run.h"
#include "cli/suggestions.h"
#include "cli/top.h"
#include "heap/looks/census_client.h"
#include "trace/files/file_inspector.h"
#include "trace/kernel/link_keeper.h"
#include "trace/sources/heap/mender.h"

namespace heaptap::cli {
namespace {

int complain(const char* message, int status) {
    mention(message);
    return status;
}

/// Checks the command's name, and leaves the parser's arguments in `words`, reversed as CLI11 expects.
void prepare_words(const CLI::App& app, const std::vector<Command>& commands, std::vector<std::string>& words) {
    const auto named =
        std::ranges::find(commands, words[0], [](const Command& each) { return each.options->get_name(); });
    if (named == commands.end()) {
        const bool asks_about_heaptap = app.get_option_no_throw(words[0]) != nullptr;
        if (!asks_about_heaptap) throw unknown_command(app, words[0]);
    } else if (named->trailing_words == nullptr) {
        join_pid_words(words, named->takes_files);
    } else if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
        named->trailing_words->assign(dashes + 1, words.end());
        words.erase(dashes, words.end());
    }
    std::ranges::reverse(words);
}

/// The host's NSS modules are built for its own C library, and can crash a statically linked program.
void keep_to_built_in_name_services() {
    for (const char* database : {"passwd", "group", "initgroups"}) __nss_configure_lookup(database, "files");
    __nss_configure_lookup("hosts", "files dns");
}

/// For the commands that read or trace running processes. Those that launch a command start the watch after the fork.
Command under_room_watch(Command command) {
    command.run = [run = std::move(command.run)] {
        adopt_orphans();
        const RoomWatch watch(kFailure);
        const int status = run();
        return watch.gave_way() ? kFailure : status;
    };
    return command;
}

int dispatch(int argc, char** argv) {
    CLI::App app("Shows which lines of code make a running process's memory grow.", "heaptap");
    app.set_version_flag("--version", "heaptap " HEAPTAP_VERSION);
    app.require_subcommand(1);
    const std::vector<Command> commands{
        under_room_watch(add_explain(app)),
        under_room_watch(add_census(app)),
        add_run(app),
        under_room_watch(add_attach(app)),
        add_maxrss(app),
        under_room_watch(add_top(app)),
        under_room_watch(add_daemon(app)),
        add_report(app),
        add_diff(app),
        add_doctor(app),
    };

    if (argc < 2) {
        std::fputs(app.help().c_str(), stderr);
        return kUsage;
    }

    const auto chosen = [&] {
        return std::ranges::find_if(commands, [](const Command& command) { return command.options->parsed(); });
    };
    try {
        std::vector<std::string> words(argv + 1, argv + argc);
        prepare_words(app, commands, words);
        app.parse(words);
        return chosen()->run();
    } catch (const CLI::ExtrasError& error) {
        const std::vector<std::string> extras = app.remaining(true);
        if (chosen() == commands.end() || extras.empty()) return complain(error.what(), kUsage);
        return complain(unexpected_word(*chosen()->options, extras.front()).what(), chosen()->usage_status);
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
    if (argc == 1 && argv[0] == heaptap::kMenderName) return heaptap::serve_as_mender();
    if (argc == 1 && argv[0] == heaptap::kInspectorName) return heaptap::serve_as_inspector();
    if (argc == 1 && argv[0] == heaptap::looks::kHelperName) return heaptap::looks::serve_as_census_helper();
    if (HEAPTAP_STATIC != 0) heaptap::cli::keep_to_built_in_name_services();
    const int status = heaptap::cli::dispatch(argc, argv);
    heaptap::reap_helpers();
    return status;
}
