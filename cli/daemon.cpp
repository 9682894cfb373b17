#include "cli/daemon.h"

#include <fmt/format.h>

#include <memory>
#include <thread>

#include "base/output_file.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/daemon_options.h"
#include "cli/outcome.h"
#include "daemon/answers.h"
#include "daemon/http/server.h"
#include "daemon/naming.h"
#include "daemon/routes.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::cli {
namespace {

constexpr Duration kMaxPoll = std::chrono::seconds(1);
constexpr Duration kMaxWaitForTracer = std::chrono::seconds(1);
constexpr Duration kMaxWaitForAnswers = std::chrono::seconds(3);

struct Listeners {
    explicit Listeners(const DaemonOptions& options) {
        if (options.listen) tcp.emplace(*options.listen);
        if (options.socket) control.emplace(*options.socket);
    }

    std::optional<Listener> tcp;
    std::optional<Listener> control;
};

void announce(Tracer& tracer, const TracerConfig& config, const Listeners& listeners) {
    const Snapshot found = tracer.snapshot({.timelines = false, .sites = false});
    for (const std::string& clause : unmatched_selectors(config.selector, found.processes)) mention("so far " + clause);

    std::string line = "tracing ";
    if (config.on_request) {
        line += config.auto_trace ? "whatever keeps growing" : "on request";
    } else {
        line += config.selector.all ? "every process" : "the selected processes";
    }
    if (listeners.tcp) line += fmt::format("; serving http://{}", listeners.tcp->address());
    if (listeners.control) line += fmt::format("; control socket {}", listeners.control->address());
    mention(printable(line));
}

/// A handler that is still running must not delay the exit. The daemon has saved everything by this point.
void exit_at_the_latest(Instant deadline) {
    std::thread([deadline] {
        std::this_thread::sleep_until(deadline);
        _exit(kSuccess);
    }).detach();
}

int serve(const DaemonOptions& options) {
    const Signals signals{SIGTERM, SIGINT, SIGHUP};
    std::signal(SIGPIPE, SIG_IGN);  // the reader of standard error may be gone
    std::optional<OutputFile> output = open_output(options.output);
    const Listeners listeners(options);

    Investigation investigation(options.tracer, options.investigation);
    Tracer& tracer = investigation.tracer();
    Routes routes(investigation, Metrics(options.limits, options.investigation.skip_frames));
    std::optional<HttpServer> tcp;
    std::optional<HttpServer> control;
    if (listeners.tcp) tcp.emplace(*listeners.tcp, routes.read_only(), HttpLimits{}, options.host_names);
    if (listeners.control) control.emplace(*listeners.control, routes.privileged());
    announce(tracer, options.tracer, listeners);

    const Instant end = options.duration ? now() + *options.duration : Instant::max();
    while (now() < end && !signals.take()) tracer.poll(std::min(kMaxPoll, end - now()), {signals.fd()});

    const Instant stopped = now();
    investigation.stop(kMaxWaitForTracer);
    if (listeners.control) listeners.control->remove_file();
    const NamingOptions naming = stopped < end ? naming_until(stopped + kMaxNamingForSnapshots) : NamingOptions{};
    if (output) save_snapshot(answers_of(investigation, {.naming = naming}), *output);
    exit_at_the_latest(std::max(stopped + kMaxWaitForAnswers, now() + kMaxPoll));
    return kSuccess;
}

}  // namespace

Command add_daemon(CLI::App& app) {
    CLI::App* command =
        app.add_subcommand("daemon", "Trace continuously, and serve Prometheus metrics and pprof profiles");
    auto flags = std::make_shared<DaemonFlags>(*command);
    return {command, [flags] { return serve(flags->resolve()); }};
}

}  // namespace heaptap::cli
