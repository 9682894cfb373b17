#include "cli/traced_command.h"

#include <sys/wait.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/late_names.h"
#include "cli/outcome.h"
#include "cli/suggestions.h"
#include "tracer/command/launch.h"

namespace heaptap::cli {
namespace {

constexpr int kOwnFailure = 125;
constexpr int kSignalBase = 128;

/// Returns the command's wait status.
int follow(Tracer& tracer, Launch& launch, const TracedCommand& command, const Signals& endings,
           const Signals& children) {
    tracer.select_after_exec(launch.pid());
    std::optional<Holder> holder;
    if (command.tracing.takes_stacks()) holder.emplace(tracer, launch.pid(), command.reach, children);
    launch.release();

    std::optional<Instant> deadline;
    if (command.duration) deadline = now() + *command.duration;
    while (!wait_readable({launch.exit_fd()}, Duration::zero())) {
        tracer.poll(deadline ? *deadline - now() : kForever, {launch.exit_fd(), endings.fd()});
        // What comes from the terminal has reached the command already.
        while (const auto signal = endings.take()) {
            if (signal->ssi_code != SI_KERNEL) kill(raw(launch.pid()), static_cast<int>(signal->ssi_signo));
        }
        if (deadline && now() >= *deadline) {
            deadline.reset();
            tracer.stop();
            if (holder) holder->let_go();
        }
    }
    std::optional<int> status = holder ? holder->let_go() : std::nullopt;
    if (!status && TEMP_FAILURE_RETRY(waitpid(raw(launch.pid()), &status.emplace(), 0)) < 0) {
        throw Error("cannot learn the command's exit status: {}", errno_text());
    }
    return *status;
}

}  // namespace

Command make_command_runner(CLI::App* options, TracedCommand& command, std::function<int()> run) {
    options->add_option("--user", command.user, "Run the command as this user")->type_name("NAME");
    options->add_flag("-q,--quiet", command.quiet, "Print no report; for use with --output");
    options->prefix_command();  // the first word that is no option begins the command, even without --
    options->footer("The command and its arguments follow the options, after --.");
    const auto join_words_and_run = [options, &command, run = std::move(run)] {
        std::vector<std::string> leading = options->remaining();
        if (!leading.empty() && leading[0].starts_with('-')) throw unexpected_word(*options, leading[0]);
        if (!leading.empty() && !command.words.empty()) leading.emplace_back("--");
        command.words.insert(command.words.begin(), leading.begin(), leading.end());
        return run();
    };
    return {.options = options,
            .run = join_words_and_run,
            .failure_status = kOwnFailure,
            .usage_status = kOwnFailure,
            .trailing_words = &command.words};
}

int run_traced(const TracedCommand& command) {
    if (command.words.empty()) throw UsageError("no command to run; give one after --, as in `heaptap run -- ls -l`");
    std::optional<OutputFile> output = open_output(command.output);
    Launch launch(command.words, command.user);
    std::signal(SIGCHLD, SIG_DFL);  // if it was ignored, the kernel would discard the command's status
    std::signal(SIGPIPE, SIG_IGN);  // a closed standard error must not cost the snapshot
    const Signals endings{SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    const Signals children{SIGCHLD};
    Tracer tracer({.tracing = command.tracing, .scan_interval = std::chrono::milliseconds(50)});

    const int status = follow(tracer, launch, command, endings, children);
    if (const auto failure = launch.failure()) {
        mention(printable(*failure));
    } else {
        Snapshot snapshot = final_snapshot(tracer);
        if (command.debuginfod) give_late_names(snapshot, {}, true);
        deliver(snapshot, output, [&] {
            if (!command.quiet) std::fputs(command.report(snapshot).c_str(), stderr);
        });
    }
    return WIFSIGNALED(status) ? kSignalBase + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace heaptap::cli
