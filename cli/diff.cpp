#include "cli/diff.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "callers/skip_patterns.h"
#include "cli/arguments.h"
#include "cli/snapshot_input.h"
#include "report/text/diff_report.h"

namespace heaptap::cli {
namespace {

struct DiffRequest {
    std::string old_file;
    std::string new_file;
    std::string metric;  // empty if not given
    std::string format = "text";
    std::optional<std::string> fail_over;
    bool allow_incomplete = false;
    std::vector<std::string> comms;
    SnapshotInput input;
    ReportOptions options{.callers = 20};
};

DiffLimit parse_limit(std::string text, std::optional<DiffMetric> metric) {
    if (metric == DiffMetric::Growth && text.ends_with("/s")) text.resize(text.size() - 2);
    if (text.find('%') == std::string::npos)
        return {.amount = metric == DiffMetric::Allocations ? parse_count(text) : parse_size(text)};
    const auto percent = parse_percent(text);
    if (!percent) throw UsageError("'{}' is not a percentage; write it like 10% or 2.5%", printable(text));
    return {.percent = percent};
}

/// A misspelt name, or a program that did not run, would otherwise pass as one that needs no memory.
Snapshot load_side(const DiffRequest& request, const std::string& path) {
    Snapshot snapshot = request.input.load_all(path);
    for (const std::string& name : request.comms) {
        if (std::ranges::none_of(snapshot.processes, [&](const Process& process) { return has_comm(process, name); })) {
            throw Error("{0} holds no process called '{1}'; `heaptap report {0}` lists them", printable(path),
                        printable(name));
        }
    }
    return snapshot;
}

int compare(const DiffRequest& request) {
    DiffOptions options{.filter = {parse_pids(request.input.pids), request.comms},
                        .skip_frames = request.options.skip_frames};
    const auto* named = std::ranges::find(kDiffMetricNames, request.metric);
    if (named != kDiffMetricNames.end()) options.metric = static_cast<DiffMetric>(named - kDiffMetricNames.begin());
    const DiffLimit limit = parse_limit(request.fail_over.value_or("0"), options.metric);
    const SkipPatterns checked(options.skip_frames);

    const Snapshot before = load_side(request, request.old_file);
    const Snapshot after = load_side(request, request.new_file);
    const Diff diff = diff_snapshots(before, after, options);
    check_comparable(diff);
    std::optional<GateVerdict> verdict;
    if (request.fail_over) verdict = judge_diff(diff, limit, request.allow_incomplete);
    write_standard_output(request.format == "json" ? diff_json(diff, verdict)
                                                   : diff_report(diff, request.options.callers));

    if (!verdict || verdict->result == GateVerdict::Result::Passed) return kSuccess;
    mention(verdict->reason);
    return verdict->result == GateVerdict::Result::Exceeded ? kThresholdExceeded : kFailure;
}

}  // namespace

Command add_diff(CLI::App& app) {
    auto request = std::make_shared<DiffRequest>();
    CLI::App* command = app.add_subcommand("diff", "Show what grew between two snapshots, also across rebuilds");
    command->add_option("OLD", request->old_file, "The earlier snapshot")->type_name("")->required();
    command->add_option("NEW", request->new_file, "The later snapshot")->type_name("")->required();
    command
        ->add_option("--metric", request->metric,
                     "What to compare (default: growth, live, used or maxrss, by the snapshots)")
        ->transform(one_of({kDiffMetricNames.begin(), kDiffMetricNames.end()}));
    command
        ->add_option("--fail-over", request->fail_over,
                     "Exit with 3 if it rose by more than this, such as 1M or 10%; or grows faster")
        ->type_name("SIZE|RATE|COUNT|PERCENT");
    command->add_flag("--allow-incomplete", request->allow_incomplete,
                      "Let --fail-over pass though a figure is missing or incomplete");
    command->add_option("--format", request->format, "What to write (default: text)")
        ->transform(one_of({"text", "json"}));
    command->add_option("--comm", request->comms, "Only programs of this name; may repeat")
        ->type_name("NAME")
        ->allow_extra_args(false);
    request->input.add_options(*command, request->options);
    return {.options = command, .run = [request] { return compare(*request); }, .takes_files = true};
}

}  // namespace heaptap::cli
