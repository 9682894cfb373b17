#include "cli/daemon.h"

#include <fmt/format.h>

#include <memory>

#include "base/output_file.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/daemon_options.h"
#include "daemon/http/server.h"
#include "daemon/routes.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::cli {
namespace {

constexpr Duration kLongestPoll = std::chrono::seconds(1);

struct Listeners {
    explicit Listeners(const DaemonOptions& options) {
        if (options.listen) tcp.emplace(*options.listen);
        if (options.socket) control.emplace(*options.socket);
    }

    std::optional<Listener> tcp;
    std::optional<Listener> control;
};

void announce(const TracerConfig& config, const Listeners& listeners) {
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

void serve_until_stopped(Tracer& tracer, const DaemonOptions& options, const Listeners& listeners,
                         const Signals& signals) {
    Routes routes(tracer, options.limits);
    std::optional<HttpServer> tcp;
    std::optional<HttpServer> control;
    if (listeners.tcp) tcp.emplace(*listeners.tcp, routes.read_only());
    if (listeners.control) control.emplace(*listeners.control, routes.privileged());
    announce(options.tracer, listeners);

    const Instant end = options.duration ? now() + *options.duration : Instant::max();
    while (now() < end && !signals.take()) {
        tracer.poll(std::min(kLongestPoll, end - now()), {signals.fd()});
        routes.note_alive();
    }
    tracer.stop();  // before the servers wait for their handlers, while nobody would hold the budget
}

int serve(const DaemonOptions& options) {
    const Signals signals{SIGTERM, SIGINT, SIGHUP};
    std::signal(SIGPIPE, SIG_IGN);  // whoever read standard error may be gone
    std::optional<OutputFile> output;
    if (options.output) output.emplace(*options.output);
    const Listeners listeners(options);

    Tracer tracer(options.tracer);
    serve_until_stopped(tracer, options, listeners, signals);
    if (output) save_snapshot(tracer.snapshot(), *output);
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
