#include "cli/traced_command.h"

#include <sys/wait.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/late_names.h"
#include "cli/outcome.h"
#include "cli/room_watch.h"
#include "cli/suggestions.h"
#include "trace/tracer/command/launch.h"

namespace heaptap::cli {
namespace {

constexpr int kOwnFailure = 125;
constexpr int kSignalBase = 128;

/// Forwards signals to the command. Returns whether RoomWatch has told heaptap to stop.
bool forward_signals(const Signals& endings, const Launch& launch) {
    bool must_give_way = false;
    while (const auto signal = endings.take()) {
        if (RoomWatch::has_sent(*signal)) {
            must_give_way = true;
        } else if (signal->ssi_code != SI_KERNEL) {  // the terminal has already signalled the command
            kill(raw(launch.pid()), static_cast<int>(signal->ssi_signo));
        }
    }
    return must_give_way;
}

/// Traces until the command ends or RoomWatch stops heaptap. Returns the wait status, if the holder reaped the command.
std::optional<int> follow(Investigation& investigation, Launch& launch, const TracedCommand& command,
                          const Signals& endings, const Signals& children) {
    Tracer& tracer = investigation.tracer();
    tracer.select_after_exec(launch.pid());
    std::optional<StartupHold> holder;
    if (command.tracing.takes_stacks()) holder.emplace(tracer, launch.pid(), command.reach, children);
    launch.release();

    std::optional<Instant> deadline;
    if (command.duration) deadline = now() + *command.duration;
    while (!wait_readable({launch.exit_fd()}, Duration::zero())) {
        tracer.poll(deadline ? *deadline - now() : kForever, {launch.exit_fd(), endings.fd()});
        if (forward_signals(endings, launch)) break;
        if (deadline && now() >= *deadline) {
            deadline.reset();
            investigation.stop();
            if (holder) holder->let_go();
        }
    }
    return holder ? holder->let_go() : std::nullopt;
}

/// Returns the command's wait status, if it has been reaped.
std::optional<int> trace_and_report(Launch& launch, const TracedCommand& command, std::optional<OutputFile>& output,
                                    const Signals& endings, const Signals& children) {
    const RoomWatch watch(kOwnFailure);
    Investigation investigation({.tracing = command.tracing, .scan_interval = std::chrono::milliseconds(50)});
    const std::optional<int> status = follow(investigation, launch, command, endings, children);
    if (const auto failure = launch.failure()) {
        mention(printable(*failure));
        return status;
    }
    Snapshot snapshot = final_snapshot(investigation);
    if (command.debuginfod) give_late_names(snapshot, {}, true);
    deliver(snapshot, output, [&] {
        if (!command.quiet) std::fputs(command.report(snapshot).c_str(), stderr);
    });
    return status;
}

int await_status(const Launch& launch, const Signals& endings) {
    while (!wait_readable({launch.exit_fd()}, Duration::zero())) {
        wait_readable({launch.exit_fd(), endings.fd()}, kForever);
        forward_signals(endings, launch);
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(raw(launch.pid()), &status, 0)) < 0)
        throw Error("cannot learn the command's exit status: {}", errno_text());
    return status;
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
    std::signal(SIGPIPE, SIG_IGN);  // still save the snapshot if stderr is closed
    const Signals endings{SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    const Signals children{SIGCHLD};

    const std::optional<int> taken = trace_and_report(launch, command, output, endings, children);
    const int status = taken ? *taken : await_status(launch, endings);
    return WIFSIGNALED(status) ? kSignalBase + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace heaptap::cli
