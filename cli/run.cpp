#include "cli/run.h"

#include <memory>

#include "callers/skip_patterns.h"
#include "cli/debuginfod.h"
#include "cli/report_options.h"
#include "cli/traced_command.h"
#include "cli/tracing_options.h"

namespace heaptap::cli {

namespace {

// A trace from the start must hold the whole heap, not only blocks allocated after attaching.
constexpr std::uint32_t kWholeHeapBlocks = 1 << 22;

}  // namespace

Command add_run(CLI::App& app) {
    struct Request {
        TracedCommand command;
        TracingFlags tracing;
        ReportOptions report;
        bool no_hold = false;
    };
    auto request = std::make_shared<Request>();
    CLI::App* options =
        app.add_subcommand("run", "Trace a command and all its descendants from their first allocation");
    request->tracing.add_to(*options, TracingFlags::Default::Exact);
    add_caller_options(*options, request->report);
    add_debuginfod_flag(*options, request->command.debuginfod);
    options->add_flag("--no-hold", request->no_hold,
                      "Leave ptrace to the command; its descendants are then traced from a moment after they start");

    return make_command_runner(options, request->command, [request] {
        const SkipPatterns checked(request->report.skip_frames);
        TracedCommand& command = request->command;
        command.tracing = request->tracing.options();
        if (command.tracing.exact && !command.tracing.max_blocks) command.tracing.max_blocks = kWholeHeapBlocks;
        command.duration = request->tracing.duration();
        command.output = request->tracing.output();
        if (request->no_hold) command.reach = StartupHold::Reach::FirstProgram;
        command.report = [&](const Snapshot& snapshot) { return text_report(snapshot, request->report); };
        return run_traced(command);
    });
}

}  // namespace heaptap::cli
