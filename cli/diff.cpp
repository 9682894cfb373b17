#include "cli/diff.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/output_file.h"
#include "base/units.h"
#include "cli/snapshot_input.h"
#include "report/diff.h"

namespace heaptap::cli {
namespace {

struct DiffRequest {
    std::string old_file;
    std::string new_file;
    std::optional<std::string> fail_over;
    SnapshotInput input;
    ReportOptions options{.callers = 20};
};

int compare(const DiffRequest& request) {
    const Bytes limit = request.fail_over ? parse_size(*request.fail_over) : 0;
    const Snapshot before = request.input.load(request.old_file);
    const Snapshot after = request.input.load(request.new_file);
    const Diff diff = diff_snapshots(before, after, request.options.skip_frames);
    write_standard_output(diff_report(diff, request.options.callers));
    if (!request.fail_over) return kSuccess;

    if (std::cmp_greater(diff.total.rise(), limit)) {
        mention(fmt::format("the live heap rose by {} bytes, which is over the limit of {}",
                            format_count(diff.total.rise()), format_count(limit)));
        return kThresholdExceeded;
    }
    if (!diff.left_out.empty()) {
        throw Error("cannot tell whether the limit holds: {}; choose processes with --pid", diff.left_out.front());
    }
    return kSuccess;
}

}  // namespace

Command add_diff(CLI::App& app) {
    auto request = std::make_shared<DiffRequest>();
    CLI::App* command = app.add_subcommand("diff", "Show what grew between two snapshots, also across rebuilds");
    command->add_option("OLD", request->old_file, "The earlier snapshot")->type_name("")->required();
    command->add_option("NEW", request->new_file, "The later snapshot")->type_name("")->required();
    command->add_option("--fail-over", request->fail_over, "Exit with 3 if the live bytes rose by more than this")
        ->type_name("SIZE");
    request->input.add_options(*command, request->options);
    return {command, [request] { return compare(*request); }};
}

}  // namespace heaptap::cli
