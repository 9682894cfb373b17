#include "cli/maxrss.h"

#include <memory>

#include "cli/traced_command.h"
#include "report/text/maxrss_report.h"

namespace heaptap::cli {

Command add_maxrss(CLI::App& app) {
    auto command = std::make_shared<TracedCommand>(TracedCommand{.tracing = {.heap = false}, .report = maxrss_report});
    CLI::App* options =
        app.add_subcommand("maxrss", "True peak RSS of each program that a command runs, with no uprobes");
    options->add_option("-o,--output", command->output, "Save the snapshot; gzipped if the name ends in .gz")
        ->type_name("FILE");
    return make_command_runner(options, *command, [command] { return run_traced(*command); });
}

}  // namespace heaptap::cli
