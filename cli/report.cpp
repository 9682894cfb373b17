#include "cli/report.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <memory>

#include "base/error.h"
#include "base/output_file.h"
#include "export/snapshot_json.h"
#include "export/text_report.h"

namespace heaptap::cli {
namespace {

struct Request {
    std::string file;
    std::string format = "text";
    ReportOptions options;
};

int report(const Request& request) {
    const Snapshot snapshot = load_snapshot(request.file);
    write_standard_output(request.format == "json" ? to_json(snapshot) : text_report(snapshot, request.options));
    return kSuccess;
}

}  // namespace

Command add_report(CLI::App& app) {
    auto request = std::make_shared<Request>();
    CLI::App* options = app.add_subcommand("report", "Show or convert a snapshot");
    options->add_option("FILE", request->file, "A snapshot, plain or gzipped; - for standard input")->required();
    options->add_option("--format", request->format, "What to write")->check(CLI::IsMember({"text", "json"}));
    options->add_option("--top", request->options.callers, "How many callers to list");
    options->add_option("--skip-frames", request->options.skip_frames, "Functions that are not callers");
    return {options, [request] { return report(*request); }};
}

}  // namespace heaptap::cli
