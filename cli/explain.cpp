#include "cli/explain.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "analysis/explanation.h"
#include "analysis/skip_patterns.h"
#include "analysis/summaries.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/debuginfod.h"
#include "cli/examiner.h"
#include "cli/late_names.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/selector_flags.h"
#include "cli/snapshot_input.h"
#include "cli/tracing_options.h"
#include "explain/account_watch.h"
#include "report/explain_report.h"
#include "report/formats.h"
#include "report/wording.h"

namespace heaptap::cli {
namespace {

constexpr Duration kProgressInterval = std::chrono::milliseconds(250);
// The last look only brings the findings up to date, unless it is the first to get as far as the holders.
constexpr Duration kMaxTimeForLastLooks = std::chrono::seconds(10);
constexpr Duration kMaxTimeForFirstHolders = std::chrono::minutes(2);

struct ExplainRequest {
    std::vector<std::string> bare_words;
    SelectorFlags selectors;
    bool no_tree = false;
    bool debuginfod = false;
    std::string duration = "30s";
    std::string budget = "1";
    std::optional<std::string> memory_limit;
    std::vector<std::string> debug_directories;
    std::string format = "text";
    std::optional<std::string> output;
    ReportOptions report;
};

std::unique_ptr<Examiner> open_examiner(const ExplainRequest& request, TracerConfig config) {
    std::vector<Pid> pids = request.selectors.processes(request.bare_words);
    try {
        config.selector = request.selectors.selector_for_now(request.bare_words);
        return tracing_examiner(config);
    } catch (const UsageError&) {
        throw;
    } catch (const Error& error) {
        const auto* refusal = dynamic_cast<const CannotTrace*>(&error);
        return looking_examiner(
            config, std::move(pids),
            geteuid() == 0
                ? fmt::format("No line of code is named, as {}", refusal != nullptr ? refusal->cause : error.what())
                : "As root, heaptap would also name the line of code behind each finding that grows");
    }
}

void announce_examination(Examiner& examiner, const TracerConfig& config, Duration length) {
    const std::vector<Process> found = examiner.so_far().processes;
    const std::optional<double>& budget = config.tracing.budget;
    const std::string means = !examiner.takes_stacks() ? "by reading memory alone, without stacks"
                              : budget                 ? fmt::format("within a {:g}% budget", *budget * 100)
                                                       : "with no budget";
    mention(fmt::format("tracing {} {}. The answer comes in {}, or at Ctrl-C.",
                        found.size() == 1 ? process_title(found[0]) : counted(found.size(), "process"), means,
                        format_duration(length)));
}

std::string standing_text(const Snapshot& snapshot) {
    const Explanation explanation = explanation_of(snapshot);
    if (explanation.verdict == GrowthVerdict::Steady) return "steady so far; watching for slow or rare growth";
    if (explanation.verdict == GrowthVerdict::Growing)
        return fmt::format("growing by {}/s so far; gathering evidence", size_text(explanation.growth));
    if (explanation.growth > 0) return "it has grown; waiting to see whether that goes on";
    return explanation.findings.empty() ? "waiting for the first look at its memory" : "waiting for more looks";
}

/// Returns early at a signal, or when nothing is left to watch.
void examine(Examiner& examiner, AccountWatch& accounts, Duration length, const Signals& endings) {
    Progress progress;
    const Instant start = now();
    for (Duration left = length; left > Duration::zero(); left = start + length - now()) {
        accounts.read();
        if (progress.is_visible())
            progress.show_stage(standing_text(examiner.so_far()), 1 - seconds(left) / seconds(length));
        wait_readable({endings.fd()}, std::min(left, kProgressInterval));
        if (endings.take() || !examiner.has_subjects()) return;
    }
    const auto lacks_holders = [](const Process& process) {
        return process.verdict && (process.census ? process.census->holders.empty() : process.findings.empty());
    };
    const bool is_first = std::ranges::any_of(examiner.so_far().processes, lacks_holders);
    const Instant deadline = now() + (is_first ? kMaxTimeForFirstHolders : kMaxTimeForLastLooks);
    while (!examiner.finish_looks(kProgressInterval) && now() < deadline && !endings.take())
        progress.show_stage("waiting for the last look at its memory; Ctrl-C skips it", 1);
}

bool is_unreadable(const Process& process) { return process.state == ProcessState::Running && !process.rss_bytes; }

int explain(ExplainRequest& request) {
    if (request.selectors.empty() && request.bare_words.empty())
        throw UsageError("explain needs a selector: a pid or a name, --unit, --container or --cgroup");
    if (!request.no_tree) request.selectors.include_descendants();
    const Format& format = format_named(request.format);
    if (format.gzipped && isatty(STDOUT_FILENO) == 1)
        throw UsageError("--format {} is binary; send it to a file with > FILE", format.name);
    const Duration length = parse_duration(request.duration);
    if (length == Duration::zero()) throw UsageError("--duration is 0; give a time such as 30s, or leave it out");
    const SkipPatterns checked(request.report.skip_frames);
    TracerConfig config{.tracing = {.budget = parse_budget(request.budget),
                                    .debug_directories = request.debug_directories,
                                    .may_explain = true},
                        .explain = true,
                        .looks = {.debug_directories = request.debug_directories},
                        .skip_frames = request.report.skip_frames};
    if (request.memory_limit) config.looks.memory_limit = parse_size(*request.memory_limit);
    std::optional<OutputFile> output = open_output(request.output);
    std::signal(SIGPIPE, SIG_IGN);  // a closed output must not cost the snapshot
    const Signals endings{SIGINT, SIGTERM, SIGHUP};

    const std::unique_ptr<Examiner> examiner = open_examiner(request, config);
    announce_examination(*examiner, config, length);
    AccountWatch accounts(request.selectors.cgroup_paths(), request.selectors.selects_all());
    examine(*examiner, accounts, length, endings);
    const bool gave_up = !examiner->has_subjects();
    Snapshot snapshot = examiner->conclude();
    accounts.describe(snapshot);
    if (request.debuginfod) give_late_names(snapshot, {}, true);
    complete_summaries(snapshot, request.report.skip_frames);
    snapshot.verdict = explanation_of(snapshot).verdict;
    deliver(snapshot, output, [&] {
        if (format.stacks_only) {
            if (const auto warning = check_figure_is_measured(snapshot, request.report)) mention(*warning);
        }
        write_standard_output(format.render(snapshot, request.report));
    });
    return gave_up && std::ranges::all_of(snapshot.processes, is_unreadable) ? kFailure : kSuccess;
}

}  // namespace

Command add_explain(CLI::App& app) {
    auto request = std::make_shared<ExplainRequest>();
    CLI::App* command =
        app.add_subcommand("explain", "Say whether memory grows, what it is, and which code is the cause");
    command->add_option("PID|NAME", request->bare_words, "Short for --pid or --comm")->type_name("");
    request->selectors.add_to(*command, "Selectors (a union; descendants are included)");
    command->add_flag("--no-tree", request->no_tree, "Leave out the descendants that exist already")
        ->excludes("--tree");
    command->add_option("-d,--duration", request->duration, "How long to watch (default: 30s)")->type_name("TIME");
    command->add_option("--budget", request->budget, "The most time that probes may add (default: 1)")
        ->type_name("PERCENT|off");
    command->add_option("--format", request->format, "What to print (default: text)")
        ->transform(one_of({"text", "json", "pprof", "folded", "html"}));
    command->add_option("-o,--output", request->output, "Save the snapshot; gzipped if the name ends in .gz")
        ->type_name("FILE");
    command->add_option("--top", request->report.callers, "How many findings to list (default: up to 5 that matter)")
        ->type_name("N")
        ->transform(decimal())
        ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
    add_skip_frames_option(*command, request->report.skip_frames);
    command
        ->add_option("--memory-limit", request->memory_limit, "For one look (default: 2G, or half of what is to spare)")
        ->type_name("SIZE");
    command->add_option("--debug-dir", request->debug_directories, "A further folder of debug files")
        ->type_name("DIR")
        ->allow_extra_args(false);
    add_debuginfod_flag(*command, request->debuginfod);
    return {command, [request] { return explain(*request); }};
}

}  // namespace heaptap::cli
