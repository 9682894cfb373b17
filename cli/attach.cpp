#include "cli/attach.h"

#include <memory>

#include "base/error.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wakeup.h"
#include "callers/skip_patterns.h"
#include "cli/debuginfod.h"
#include "cli/late_names.h"
#include "cli/outcome.h"
#include "cli/report_options.h"
#include "cli/selector_flags.h"
#include "cli/tracing_options.h"

namespace heaptap::cli {
namespace {

struct AttachRequest {
    std::vector<std::string> bare_words;
    SelectorFlags selectors;
    TracingFlags tracing;
    bool debuginfod = false;
    ReportOptions report{.growth_first = true};
};

std::string describe_mode(const TraceOptions& options) {
    if (!options.heap && options.kernel)
        return options.pages ? "page faults and the kernel's memory" : "the kernel's memory";
    if (!options.heap) return options.pages ? "page faults" : "RSS only";
    std::string mode = options.exact ? "exact" : "sampled";
    if (options.pages) mode += ", with page faults";
    if (options.kernel) mode += ", with the kernel's memory";
    return options.budget ? fmt::format("{}, within a {:g}% budget", mode, *options.budget * 100)
                          : mode + ", no budget";
}

void announce(Tracer& tracer, const TracerConfig& config, std::optional<Duration> duration) {
    const std::vector<Process> found = tracer.snapshot({.timelines = false, .sites = false}).processes;
    for (const std::string& clause : unmatched_selectors(config.selector, found)) mention("so far " + clause);
    std::string whom = fmt::format("{} processes", found.size());
    if (found.empty()) whom = "whatever comes to match; nothing does yet";
    if (found.size() == 1) whom = fmt::format("{} ({})", printable(found[0].comm), raw(found[0].pid));
    mention(fmt::format("tracing {}: {}. {}", whom, describe_mode(config.tracing),
                        duration ? fmt::format("The report comes in {}, or at Ctrl-C.", format_duration(*duration))
                                 : "Ctrl-C prints the report."));
}

int attach(const AttachRequest& request) {
    TracerConfig config{.selector = request.selectors.selector(request.bare_words),
                        .tracing = request.tracing.options()};
    if (config.selector.empty() && config.tracing.kernel) {
        config.selector.all = true;
        config.tracing.heap = false;
    }
    if (config.selector.empty())
        throw UsageError("attach needs a selector: a pid or a name, --pid, --comm, --cgroup or --all");
    const std::optional<Duration> duration = request.tracing.duration();
    const SkipPatterns checked(request.report.skip_frames);
    std::optional<OutputFile> output = open_output(request.tracing.output());
    std::signal(SIGPIPE, SIG_IGN);  // still save the snapshot if stdout is closed
    const Signals endings{SIGINT, SIGTERM, SIGHUP};

    Investigation investigation(config);
    Tracer& tracer = investigation.tracer();
    announce(tracer, config, duration);
    // With a duration, keep waiting for a service to restart, unless only pids were selected: those cannot return.
    const bool awaits_matches = duration && !config.selector.only_pids();
    const Instant deadline = duration ? now() + *duration : Instant::max();
    for (bool seen = !config.selector.pids.empty(); now() < deadline && !endings.take();) {
        if (tracer.running_images() > 0) {
            seen = true;
        } else if (seen && !awaits_matches) {
            break;
        }
        tracer.poll(std::min(deadline - now(), kForever), {endings.fd()});
    }

    Snapshot snapshot = final_snapshot(investigation);
    if (request.debuginfod) give_late_names(snapshot, {}, true);
    deliver(snapshot, output, [&] { write_standard_output(text_report(snapshot, request.report)); });
    if (snapshot.processes.empty())
        throw Error(
            "no process matched; --comm takes the exact name that `ps -o comm` prints, or that of the executable");
    return kSuccess;
}

}  // namespace

Command add_attach(CLI::App& app) {
    auto request = std::make_shared<AttachRequest>();
    CLI::App* options = app.add_subcommand("attach", "Trace running processes until --duration, Ctrl-C or their exit");
    options->add_option("PID|NAME", request->bare_words, "Short for --pid or --comm")->type_name("");
    request->selectors.add_to(*options);
    request->tracing.add_to(*options, TracingFlags::Default::SampledUnderBudget);
    add_caller_options(*options, request->report);
    add_debuginfod_flag(*options, request->debuginfod);
    return {options, [request] { return attach(*request); }};
}

}  // namespace heaptap::cli
