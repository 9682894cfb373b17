#include "cli/census.h"

#include <CLI/CLI.hpp>
#include <memory>

#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/arguments.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "cli/selector_flags.h"
#include "explain/account_watch.h"
#include "heap/looks/census_client.h"
#include "report/text/census_report.h"
#include "report/words/finding_words.h"
#include "report/words/wording.h"
#include "system/process/proc_files.h"
#include "system/service/labels.h"

namespace heaptap::cli {
namespace {

constexpr std::size_t kMaxProcessesInCensus = 256;
constexpr int kInterrupted = 128 + SIGINT;

struct CensusRequest {
    std::vector<std::string> bare_words;
    SelectorFlags selectors;
    looks::Target target;
    std::string time_limit = "10m";
    bool peek = false;
    bool quick = false;
    FindingsFlags findings;
};

void check_flags(const CensusRequest& request, const Format& format) {
    const bool has_selector = !request.selectors.empty() || !request.bare_words.empty();
    if (has_selector == !request.target.core.empty()) {
        throw UsageError("census needs either a selector, such as a pid or a name, or --core FILE");
    }
    if (has_selector && !request.target.program.empty())
        throw UsageError("--exe names a core's program; give --core too");
    if (request.peek && (format.name != "text" || request.quick)) {
        throw UsageError("--peek prints with the text of a full census, so it cannot go with {}",
                         request.quick ? "--quick" : "--format " + request.findings.format);
    }
}

std::vector<looks::Target> targets_of(const CensusRequest& request) {
    looks::Target common = request.target;
    common.memory_limit = request.findings.memory_limit_bytes();
    common.debug_directories = request.findings.debug_directories;
    if (!common.core.empty()) return {common};
    std::vector<Pid> pids = request.selectors.processes(request.bare_words);
    if (pids.size() > kMaxProcessesInCensus) {
        mention(fmt::format("{} processes match; taking the {} largest", pids.size(), kMaxProcessesInCensus));
        pids.resize(kMaxProcessesInCensus);
    }
    std::vector<looks::Target> targets(pids.size(), common);
    for (std::size_t index = 0; index < pids.size(); index++) targets[index].pid = pids[index];
    return targets;
}

/// The censuses of several processes, one after the other.
class CensusRound {
  public:
    explicit CensusRound(looks::LookOptions options) : options_(std::move(options)) {}

    /// Returns false if it was interrupted.
    bool take(const std::vector<looks::Target>& targets) {
        for (const looks::Target& target : targets) {
            try {
                take_one(target, targets.size() > 1);
            } catch (const looks::LookError& error) {
                if (error.cause() == looks::LookError::Cause::Cancelled) return false;
                if (targets.size() == 1) throw;
                mention(error.what());
                if (error.cause() != looks::LookError::Cause::Gone) add_unread(*target.pid, error.what());
            }
        }
        return true;
    }

    [[nodiscard]] const Snapshot& snapshot() const { return snapshot_; }
    [[nodiscard]] const std::map<Pid, Peeks>& peeks() const { return peeks_; }

  private:
    void take_one(const looks::Target& target, bool is_among_several) {
        Progress progress;
        const std::string whose = is_among_several ? fmt::format("process {}: ", raw(*target.pid)) : "";
        options_.progress = [&](std::string_view stage, double share) {
            progress.show_stage(whose + std::string(stage), share);
        };
        const looks::Look look = looks::CensusClient(target).look(options_);
        Process& process = snapshot_.processes.emplace_back(looks::describe(look));
        put_into_words(snapshot_);
        if (target.pid) {
            const Labels labels = labels_of(read_cgroups(*target.pid));
            process.unit = labels.unit;
            process.container = labels.container;
        }
        if (!options_.peek) return;
        for (const census::Finding& finding : look.result.findings) peeks_[process.pid].push_back(finding.peeks);
    }

    void add_unread(Pid pid, const std::string& reason) {
        const std::string comm = read_file_start(proc_path(pid, "comm")).value_or("");
        snapshot_.processes.push_back(
            {.pid = pid, .comm = comm.substr(0, comm.rfind('\n')), .notes = {sentence(reason)}});
    }

    looks::LookOptions options_;
    Snapshot snapshot_{.time = to_wall_time(now())};
    std::map<Pid, Peeks> peeks_;
};

int take_census(const CensusRequest& request) {
    const Format& format = request.findings.checked_format();
    check_flags(request, format);
    const Duration time_limit = parse_duration(request.time_limit);
    const std::vector<looks::Target> targets = targets_of(request);
    std::optional<OutputFile> output = open_output(request.findings.output);
    std::signal(SIGPIPE, SIG_IGN);  // still save the snapshot if stdout is closed
    const Signals endings{SIGINT, SIGTERM, SIGHUP};

    CensusRound round({.depth = request.quick ? census::Depth::Types : census::Depth::Graph,
                       .peek = request.peek,
                       .time_limit = time_limit,
                       .cancel_when_readable = endings.fd()});
    const bool finished = round.take(targets);
    Snapshot snapshot = round.snapshot();
    // Peeks are indexed by the findings' positions, which inserting a cgroup's findings would shift.
    if (!request.peek) {
        AccountWatch(request.selectors.cgroup_paths(), request.selectors.selects_all()).describe(snapshot);
        CallerIndex callers(snapshot);
        add_findings_of_accounts(snapshot, callers, cgroup_paths_of);
    }
    if (!finished) mention("the census was interrupted");
    if (std::ranges::none_of(snapshot.processes, has_findings)) return finished ? kFailure : kInterrupted;
    deliver(snapshot, output, [&] {
        const ReportOptions& options = request.findings.report;
        write_standard_output(request.peek ? census_report(snapshot, options, round.peeks())
                                           : render_with_warning(format, snapshot, options));
    });
    return finished ? kSuccess : kInterrupted;
}

}  // namespace

Command add_census(CLI::App& app) {
    auto request = std::make_shared<CensusRequest>();
    CLI::App* command =
        app.add_subcommand("census", "Show what a heap holds now, who holds it and what is lost; needs no BPF");
    command->add_option("PID|NAME", request->bare_words, "Short for --pid or --comm")->type_name("");
    request->selectors.add_to(*command, "Selectors (a union)");
    command->add_option("--core", request->target.core, "Read this core file instead of a running process")
        ->type_name("FILE");
    command->add_option("--exe", request->target.program, "The core's program, if it is no longer at its path")
        ->type_name("FILE")
        ->check(CLI::Validator(CLI::ExistingFile).description(""));
    command->add_flag("--peek", request->peek,
                      "Print the first bytes of a few blocks of each finding; they are never saved");
    command->add_flag("--quick", request->quick, "Follow no pointers: types and sizes, but no holders and no leaks");
    request->findings.add_to(*command, FindingsOptions::kDefaultLimit);
    add_count_option(*command, "--processes", request->findings.report.processes,
                     "How many processes the text shows in full");
    command->add_option("--time-limit", request->time_limit, "For each process (default: 10m)")->type_name("TIME");
    return {command, [request] { return take_census(*request); }};
}

}  // namespace heaptap::cli
