#include "cli/report.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/gzip.h"
#include "base/output_file.h"
#include "callers/skip_patterns.h"
#include "cli/arguments.h"
#include "cli/report_options.h"
#include "cli/snapshot_input.h"
#include "report/export/formats.h"
#include "report/words/finding_words.h"

namespace heaptap::cli {
namespace {

constexpr std::string_view kPages = "pages";
constexpr std::string_view kKernel = "kernel";

struct ReportRequest {
    std::string file;
    std::string format = "text";
    std::string metric;  // empty if not given
    std::optional<std::string> output;
    SnapshotInput input;
    ReportOptions options;
};

/// If blocks from before the trace are unknown, growth says more than live bytes.
bool growth_tells_most(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.processes, [](const Process& process) {
        return process.heap ? !process.heap->from_start : process.state == ProcessState::Running && process.rss_change;
    });
}

ReportOptions options_for(const ReportRequest& request, const Snapshot& snapshot) {
    ReportOptions options = request.options;
    for (const auto& [name, metric] : kMetrics) {
        if (name == request.metric) options.metric = metric;
    }
    options.pages = request.metric == kPages || request.metric == kKernel;
    options.growth_first = request.metric.empty() && growth_tells_most(snapshot);
    return options;
}

int report(const ReportRequest& request) {
    const Format& format = format_named(request.format);
    const SkipPatterns checked(request.options.skip_frames);
    std::optional<OutputFile> output;
    if (request.output && *request.output != "-") output.emplace(*request.output);
    if (!output && format.gzipped && isatty(STDOUT_FILENO) == 1) {
        throw UsageError("--format {} is binary; send it to a file with -o FILE", format.name);
    }

    Snapshot snapshot = request.input.load(request.file);
    if (!request.options.skip_frames.empty() || request.input.gives_names())
        put_into_words(snapshot, request.options.skip_frames);
    if (request.metric == kKernel) {
        if (std::ranges::none_of(snapshot.processes, [](const Process& process) { return process.kernel.has_value(); }))
            throw Error("the snapshot holds none of the kernel's memory; trace with --kernel");
        if (format.name != "json") show_kernel_as_pages(snapshot);
    }
    const ReportOptions options = options_for(request, snapshot);
    std::string result = render_with_warning(format, snapshot, options);
    if (output && output->path().ends_with(".gz") && !format.gzipped) result = gzip(result);
    output ? output->commit(result) : write_standard_output(result);
    return kSuccess;
}

}  // namespace

Command add_report(CLI::App& app) {
    std::vector<std::string> format_names;
    for (const Format& format : formats()) format_names.emplace_back(format.name);
    std::vector<std::string> metric_names;
    metric_names.reserve(kMetrics.size() + 2);
    for (const auto& metric : kMetrics) metric_names.emplace_back(metric.first);
    metric_names.emplace_back(kPages);
    metric_names.emplace_back(kKernel);

    auto request = std::make_shared<ReportRequest>();
    CLI::App* command = app.add_subcommand("report", "Show or convert a snapshot; needs no privileges");
    command
        ->add_option("FILE", request->file,
                     "A snapshot, plain or gzipped; - for standard input; or a daemon's URL or socket")
        ->type_name("")
        ->required();
    command->add_option("--format", request->format, "What to write (default: text)")->transform(one_of(format_names));
    command->add_option("--metric", request->metric, "What to rank callers by (default: live)")
        ->transform(one_of(metric_names));
    command->add_option("-o,--output", request->output, "Write to this file, gzipped if it ends in .gz")
        ->type_name("FILE");
    request->input.add_options(*command, request->options);
    add_count_option(*command, "--processes", request->options.processes, "How many processes the text shows in full",
                     0);
    return {.options = command, .run = [request] { return report(*request); }, .takes_files = true};
}

}  // namespace heaptap::cli
