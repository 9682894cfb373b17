#include "cli/report_options.h"

#include <unistd.h>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/command.h"

namespace heaptap::cli {

void add_caller_options(CLI::App& command, ReportOptions& options) {
    add_count_option(command, "--top", options.callers, "How many callers to list")->capture_default_str();
    add_skip_frames_option(command, options.skip_frames);
}

void add_skip_frames_option(CLI::App& command, std::vector<std::string>& patterns) {
    command.add_option("--skip-frames", patterns, "Count functions that match as allocator wrappers; may repeat")
        ->type_name("REGEX")
        ->allow_extra_args(false);
}

void FindingsFlags::add_to(CLI::App& command, std::size_t usual_findings) {
    command.add_option("--format", format, "What to print (default: text)")
        ->transform(one_of({"text", "json", "pprof", "folded", "html"}));
    command.add_option("-o,--output", output, "Save the snapshot; gzipped if the name ends in .gz")->type_name("FILE");
    add_count_option(command, "--top", report.callers,
                     fmt::format("How many findings to list (default: up to {} that matter)", usual_findings));
    command
        .add_option("--memory-limit", memory_limit,
                    "For one reading of a heap (default: 2G in census, 400M in explain, or half of what is to spare)")
        ->type_name("SIZE");
    command.add_option("--debug-dir", debug_directories, "A further folder of debug files")
        ->type_name("DIR")
        ->allow_extra_args(false);
}

const Format& FindingsFlags::checked_format() const {
    const Format& named = format_named(format);
    if (named.gzipped && isatty(STDOUT_FILENO) == 1)
        throw UsageError("--format {} is binary; send it to a file with > FILE", named.name);
    return named;
}

std::optional<Bytes> FindingsFlags::memory_limit_bytes() const {
    return memory_limit ? std::optional(parse_size(*memory_limit)) : std::nullopt;
}

std::string render_with_warning(const Format& format, const Snapshot& snapshot, const ReportOptions& options) {
    if (format.stacks_only) {
        if (const auto warning = check_figure_is_measured(snapshot, options)) mention(*warning);
    }
    return format.render(snapshot, options);
}

}  // namespace heaptap::cli
