#include "cli/explain.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "callers/skip_patterns.h"
#include "cli/arguments.h"
#include "cli/debuginfod.h"
#include "cli/late_names.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "cli/selector_flags.h"
#include "cli/tracing_options.h"
#include "explain/account_watch.h"
#include "explain/conclusion.h"
#include "explain/investigation.h"
#include "explain/judge.h"
#include "report/text/explain_report.h"
#include "report/views/explanation.h"
#include "report/words/finding_words.h"
#include "report/words/wording.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::cli {
namespace {

constexpr Duration kUsualWatch = std::chrono::seconds(30);
constexpr Duration kProgressInterval = std::chrono::milliseconds(250);
// The last look only refreshes the findings, so it gets little time, unless the holders are still unknown.
constexpr Duration kMaxTimeForLastLooks = std::chrono::seconds(10);
constexpr Duration kMaxTimeForFirstHolders = std::chrono::minutes(2);

struct ExplainRequest {
    std::vector<std::string> bare_words;
    SelectorFlags selectors;
    bool no_tree = false;
    bool debuginfod = false;
    std::optional<std::string> duration;
    std::string budget = "1";
    FindingsFlags findings;
    std::optional<std::string> record;
    std::optional<std::string> replay;
};

std::unique_ptr<Investigation> open_investigation(const ExplainRequest& request, TracerConfig config,
                                                  const InvestigationOptions& options) {
    std::vector<Pid> pids = request.selectors.processes(request.bare_words);
    try {
        config.selector = request.selectors.selector_for_now(request.bare_words);
        return std::make_unique<Investigation>(config, options);
    } catch (const UsageError&) {
        throw;
    } catch (const Error& error) {
        const auto* refusal = dynamic_cast<const CannotTrace*>(&error);
        return std::make_unique<Investigation>(
            std::move(pids),
            geteuid() == 0
                ? fmt::format("No line of code is named, as {}", refusal != nullptr ? refusal->cause : error.what())
                : "As root, heaptap would also name the line of code behind each finding that grows",
            options);
    }
}

/// The readings so far. Quick, since it leaves out the stacks.
Snapshot so_far(Investigation& investigation) {
    return investigation.record({.images = SnapshotRequest::Images::Running, .timelines = false, .sites = false});
}

void announce_examination(Investigation& investigation, const TracerConfig& config, std::optional<Duration> length) {
    const std::vector<Process> found = so_far(investigation).processes;
    const std::optional<double>& budget = config.tracing.budget;
    const std::string means = !investigation.has_tracer() ? "by reading memory alone, without stacks"
                              : budget                    ? fmt::format("within a {:g}% budget", *budget * 100)
                                                          : "with no budget";
    mention(fmt::format("tracing {} {}. The answer comes in {}, or at Ctrl-C.",
                        found.size() == 1 ? process_title(found[0]) : counted(found.size(), "process"), means,
                        length ? format_duration(*length)
                               : fmt::format("{}, or up to {} if that would tell more", format_duration(kUsualWatch),
                                             format_duration(from_seconds(kLongWatchSeconds)))));
}

Snapshot concluded(Snapshot snapshot, const std::vector<std::string>& skip_frames = {}) {
    conclude(snapshot, skip_frames);
    put_into_words(snapshot, skip_frames);
    snapshot.verdict = explanation_of(snapshot).verdict;
    return snapshot;
}

std::string standing_text(const Snapshot& snapshot) {
    const Explanation explanation = explanation_of(snapshot);
    if (explanation.verdict == GrowthVerdict::Steady) return "steady so far; watching for slow or rare growth";
    if (explanation.verdict != GrowthVerdict::Undecided) {
        return fmt::format("{} by {}/s so far; gathering evidence", verdict_text(explanation.verdict),
                           size_text(explanation.growth));
    }
    if (explanation.growth > 0) return "it has grown; waiting to see whether that goes on";
    return explanation.findings.empty() ? "waiting for the first look at its memory" : "waiting for more looks";
}

/// It takes two looks at the holders to tell which of them grows.
bool lacks_holders(const Process& process) {
    const auto was_seen_twice = [](const Part& part) { return part.finding.blocks && part.finding.history.size() > 1; };
    return process.readings && (process.census || process.readings->parts.empty()) &&
           std::ranges::none_of(process.readings->parts, was_seen_twice);
}

/// One run of the command over time.
class Examination {
  public:
    Examination(Investigation& investigation, AccountWatch& accounts, const Signals& endings)
        : investigation_(investigation), accounts_(accounts), endings_(endings) {}

    /// Ends early at a signal, or when nothing is left to watch.
    void run(std::optional<Duration> length) {
        Duration end = length.value_or(kUsualWatch);
        const auto may_tell_more = [&] {
            return !length && seconds(end) < kLongWatchSeconds && explanation_of(standing()).is_provisional;
        };
        // Check the verdict only once per period, since each check is another chance of a false result from noise.
        for (; watch_until(end); end += kUsualWatch) {
            if (!may_tell_more()) {
                // The last looks add readings, which can unsettle the verdict.
                if (!take_last_looks() || !may_tell_more()) return;
                investigation_.resume_looks();
            }
            if (end == kUsualWatch) {
                progress_.reset();
                mention(fmt::format("{} was too short to be sure, so the watch goes on; Ctrl-C ends it.",
                                    format_duration(end)));
                progress_.emplace();
            }
        }
    }

  private:
    Snapshot standing() {
        Snapshot snapshot = so_far(investigation_);
        accounts_.describe(snapshot);
        return concluded(std::move(snapshot));
    }

    /// Returns false if it has ended early.
    bool watch_until(Duration end) {
        for (Duration left{}; (left = start_ + end - now()) > Duration::zero();) {
            accounts_.read();
            if (accounts_.may_rise_in_kernel()) investigation_.suspect_kernel();
            if (progress_->is_visible())
                progress_->show_stage(standing_text(standing()), 1 - seconds(left) / seconds(end));
            wait_readable({endings_.fd()}, std::min(left, kProgressInterval));
            if (endings_.take() || !investigation_.has_processes()) return false;
        }
        return true;
    }

    /// Returns false if they were skipped or took too long.
    bool take_last_looks() {
        const bool is_first = std::ranges::any_of(so_far(investigation_).processes, lacks_holders);
        const Instant deadline = now() + (is_first ? kMaxTimeForFirstHolders : kMaxTimeForLastLooks);
        while (!investigation_.finish_looks(kProgressInterval)) {
            if (now() >= deadline || endings_.take()) return false;
            progress_->show_stage("waiting for the last look at its memory; Ctrl-C skips it", 1);
        }
        return true;
    }

    Investigation& investigation_;
    AccountWatch& accounts_;
    const Signals& endings_;
    std::optional<Progress> progress_{std::in_place};
    Instant start_ = now();
};

bool is_unreadable(const Process& process) { return process.state == ProcessState::Running && !process.rss_bytes; }

/// Concludes a recording, and saves and prints the result.
void answer(Snapshot recording, const ExplainRequest& request, std::optional<OutputFile>& output) {
    const ReportOptions& options = request.findings.report;
    Snapshot snapshot = concluded(std::move(recording), options.skip_frames);
    deliver(snapshot, output,
            [&] { write_standard_output(render_with_warning(request.findings.checked_format(), snapshot, options)); });
}

int replay(const ExplainRequest& request) {
    if (!request.selectors.empty() || !request.bare_words.empty())
        throw UsageError("--replay judges a recording, so it takes no selector");
    std::optional<OutputFile> output = open_output(request.findings.output);
    Snapshot recording = load_snapshot(*request.replay);
    if (!is_recording(recording)) {
        throw Error("{0} holds no readings; `explain --record` saves those, and `heaptap report {0}` prints a snapshot",
                    printable(*request.replay));
    }
    if (request.debuginfod || !request.findings.debug_directories.empty())
        give_late_names(recording, request.findings.debug_directories, request.debuginfod);
    answer(std::move(recording), request, output);
    return kSuccess;
}

int explain(ExplainRequest& request) {
    std::ignore = request.findings.checked_format();
    const SkipPatterns checked(request.findings.report.skip_frames);
    if (request.replay) return replay(request);
    if (request.selectors.empty() && request.bare_words.empty())
        throw UsageError("explain needs a selector: a pid or a name, --unit, --container or --cgroup");
    if (!request.no_tree) request.selectors.include_descendants();
    const auto length = request.duration ? std::optional(parse_duration(*request.duration)) : std::nullopt;
    if (length == Duration::zero()) throw UsageError("--duration is 0; give a time such as 30s, or leave it out");
    if (request.record && request.record == request.findings.output)
        throw UsageError("--record and --output name the same file; give each its own");
    const TracerConfig config{.tracing = {.budget = parse_budget(request.budget),
                                          .debug_directories = request.findings.debug_directories,
                                          .may_explain = true},
                              .explain = true};
    const InvestigationOptions options{.looks = {.memory_limit = request.findings.memory_limit_bytes(),
                                                 .terms = {config.tracing.budget, length.value_or(kUsualWatch)},
                                                 .debug_directories = request.findings.debug_directories}};
    std::optional<OutputFile> output = open_output(request.findings.output);
    std::optional<OutputFile> record = open_output(request.record);
    std::signal(SIGPIPE, SIG_IGN);  // still save the snapshot if stdout is closed
    const Signals endings{SIGINT, SIGTERM, SIGHUP};

    const std::unique_ptr<Investigation> investigation = open_investigation(request, config, options);
    announce_examination(*investigation, config, length);
    AccountWatch accounts(request.selectors.cgroup_paths(), request.selectors.selects_all());
    Examination(*investigation, accounts, endings).run(length);
    const bool gave_up = !investigation->has_processes();
    Snapshot recording = final_recording(*investigation);
    accounts.describe(recording);
    if (request.debuginfod) give_late_names(recording, {}, true);
    deliver(recording, record, [&] { answer(recording, request, output); });
    return gave_up && std::ranges::all_of(recording.processes, is_unreadable) ? kFailure : kSuccess;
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
    command
        ->add_option("-d,--duration", request->duration,
                     "How long to watch (default: 30s, or up to 2m if that would tell more)")
        ->type_name("TIME");
    command->add_option("--budget", request->budget, "The most time that probes and reading may add (default: 1)")
        ->type_name("PERCENT|off");
    request->findings.add_to(*command, kFindingsOnScreen);
    add_skip_frames_option(*command, request->findings.report.skip_frames);
    command->add_option("--record", request->record, "Also save all that was read, without addresses or contents")
        ->type_name("FILE");
    command->add_option("--replay", request->replay, "Judge a recording again; needs no process and no privileges")
        ->type_name("FILE")
        ->excludes("--record", "--duration", "--budget", "--memory-limit", "--no-tree");
    add_debuginfod_flag(*command, request->debuginfod);
    return {command, [request] { return explain(*request); }};
}

}  // namespace heaptap::cli
