#include "cli/top.h"

#include <CLI/CLI.hpp>
#include <clocale>
#include <filesystem>
#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "callers/skip_patterns.h"
#include "cli/arguments.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "cli/selector_flags.h"
#include "cli/top/batch.h"
#include "cli/top/interactive.h"
#include "cli/top/terminal.h"
#include "cli/tracing_options.h"
#include "daemon/client.h"
#include "snapshot/snapshot_json.h"
#include "system/process/proc_files.h"

namespace heaptap::cli {
namespace {

struct TopRequest {
    std::vector<std::string> bare_words;  // after sort_bare_words, only pids and names
    std::optional<std::string> file;
    std::optional<std::string> address;
    SelectorFlags selector;
    TracingFlags tracing;
    bool batch = false;
    std::optional<std::int64_t> count;
    std::string interval = "1s";
    ReportOptions callers = top::Settings().callers;
};

/// An executable in the current folder is no snapshot: it often has the same name as the process that is meant.
bool names_a_snapshot(const std::string& word) {
    std::error_code missing;
    const auto status = std::filesystem::status(word, missing);
    if (word == "-" || word.find('/') != std::string::npos || word.ends_with(".json") || word.ends_with(".gz"))
        return true;
    if (!is_regular_file(status)) return is_fifo(status);
    const std::string start = read_file_start(word, 4).value_or("");
    return start != "\177ELF" && !start.starts_with("#!");
}

void sort_bare_words(TopRequest& request) {
    std::vector<std::string> selectors;
    for (const std::string& word : request.bare_words) {
        std::error_code missing;
        const bool is_daemon = is_url(word) || std::filesystem::is_socket(word, missing);
        if (!is_daemon && !names_a_snapshot(word)) {
            selectors.push_back(word);
            continue;
        }
        std::optional<std::string>& place = is_daemon ? request.address : request.file;
        if (request.bare_words.size() > 1 || place)
            throw UsageError("top shows either '{}' or processes, and one snapshot or daemon at a time",
                             printable(word));
        place = word;
    }
    request.bare_words = std::move(selectors);
    if (request.address && !request.bare_words.empty())
        throw UsageError("a pid or a name cannot go with --connect, where the daemon's own settings apply");
}

/// A bare word that matches no process may be a misspelt file name, so fail instead of waiting for it.
void check_bare_names_match(const TopRequest& request, top::Source& source) {
    const Selector names = SelectorFlags().selector(request.bare_words);
    if (names.comms.empty()) return;
    const auto clauses = unmatched_selectors(names, source.snapshot({.timelines = false, .sites = false})->processes);
    if (!clauses.empty()) throw Error("there is no such snapshot, and {}. --comm waits for a process", clauses.front());
}

void check_one_source(const TopRequest& request, const CLI::App& command) {
    if (request.file && request.address) throw UsageError("give a FILE or --connect, not both");
    if (!request.file && !request.address) return;
    for (const CLI::Option* option : command.get_options()) {
        const std::string name = option->get_name();
        const bool sets_up_tracing = option->get_group() != "Options" && name != "--duration" && name != "--output";
        if (sets_up_tracing && option->count() > 0) {
            throw UsageError("{} cannot go with {}; drop one of them", name,
                             request.file ? "a saved snapshot" : "--connect, where the daemon's own settings apply");
        }
    }
}

top::Settings settings_of(const TopRequest& request) {
    const Duration interval = parse_duration(request.interval);
    if (interval < std::chrono::milliseconds(100)) {
        throw UsageError("--interval is '{}'; give 100ms or more", request.interval);
    }
    if (request.count && *request.count < 1) throw UsageError("-n is {}; give 1 or more", *request.count);
    const SkipPatterns checked(request.callers.skip_frames);
    return {interval, request.count, request.tracing.duration(), request.callers};
}

top::SharedSnapshot last_snapshot(top::Source& source) {
    Progress progress;
    return source.snapshot({.naming = {.progress = std::bind_front(&Progress::show, &progress)}});
}

int show(TopRequest& request, const CLI::App& command) {
    sort_bare_words(request);
    check_one_source(request, command);
    const top::Settings settings = settings_of(request);
    const Selector selector = request.selector.selector(request.bare_words);
    check_tree_has_root(selector);
    const TraceOptions options = request.tracing.options();
    std::optional<OutputFile> output = open_output(request.tracing.output());
    std::setlocale(LC_CTYPE, "");
    const bool batch = request.batch || !top::has_terminal();

    // Open a file or daemon before blocking signals, so Ctrl-C ends a slow read. A tracer needs them blocked first.
    std::unique_ptr<top::Source> source;
    if (request.file) source = top::open_file(*request.file);
    if (request.address) source = top::open_daemon(*request.address);
    const Signals signals = batch ? top::batch_signals() : top::interactive_signals();
    if (!source) source = top::open_tracer(selector, options, request.callers.skip_frames);
    check_bare_names_match(request, *source);

    (batch ? top::run_batch : top::run_interactive)(*source, settings, signals);
    if (output) save_snapshot(*last_snapshot(*source), *output);
    return kSuccess;
}

}  // namespace

Command add_top(CLI::App& app) {
    auto request = std::make_shared<TopRequest>();
    CLI::App* options = app.add_subcommand("top", "Watch processes and their callers in the terminal");
    options
        ->add_option("PID|NAME|FILE", request->bare_words,
                     "Short for --pid or --comm; or a saved snapshot, - for standard input")
        ->type_name("");
    options->add_option("--connect", request->address, "Show a daemon: HOST:PORT, or its socket to start traces too")
        ->type_name("ADDRESS");
    options->add_flag("-b,--batch", request->batch, "Print plain text, as when the output is no terminal");
    options->add_option("-n,--count", request->count, "End after this many refreshes")
        ->type_name("COUNT")
        ->transform(decimal());
    options->add_option("--interval", request->interval, "Time between refreshes (default: 1s)")->type_name("TIME");
    add_caller_options(*options, request->callers);
    request->selector.add_to(*options);
    request->tracing.add_to(*options, TracingFlags::Default::SampledUnderBudget);
    options->footer("With no selector, top watches the RSS of every process and traces those that you open.");
    return {options, [request, options] { return show(*request, *options); }};
}

}  // namespace heaptap::cli
