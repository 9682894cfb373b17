#include "cli/daemon_options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>

#include "base/text.h"
#include "callers/skip_patterns.h"
#include "cli/arguments.h"
#include "cli/report_options.h"
#include "daemon/memory_bound.h"

namespace heaptap::cli {
namespace {

/// A scan takes about 3 ms for a thousand processes. Exits and max RSS do not depend on scans, and each request
/// triggers its own.
constexpr Duration kScanInterval = std::chrono::seconds(2);
constexpr double kShareOfTimeForLooks = 0.05;
constexpr std::size_t kMaxEndedImages = 256;
constexpr std::array<std::string_view, 4> kSelectorKeys{"pid", "comm", "cgroup", "all"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kRivalKeys{
    {{"exact", "budget"}, {"exact", "sample-bytes"}, {"exact", "no-heap"}, {"sample-bytes", "no-heap"}}};

bool is_key(const CLI::Option* option) {
    return option->get_single_name() != "help" && option->get_single_name() != "config";
}

CLI::Option& option_for(const Setting& setting, CLI::App& command) {
    std::string keys;
    for (CLI::Option* option : command.get_options(is_key)) {
        if (option->get_single_name() == setting.key) return *option;
        keys += (keys.empty() ? "" : ", ") + option->get_single_name();
    }
    throw setting.error("no such key; the keys are " + keys);
}

std::string truth_of(const Setting& setting) {
    if (!setting.values) return "true";
    const std::string word = setting.values->size() == 1 ? lower_case(setting.values->front()) : "";
    if (word == "true" || word == "yes" || word == "on" || word == "1") return "true";
    if (word == "false" || word == "no" || word == "off" || word == "0") return "false";
    throw setting.error("give true or false");
}

}  // namespace

DaemonFlags::DaemonFlags(CLI::App& command) : command_(command) {
    command.add_option("--listen", listen_, "Where to serve HTTP, read-only; port 0 takes a free one")
        ->type_name("HOST:PORT|off")
        ->capture_default_str();
    command.add_option("--socket", socket_, "The control socket, which starts traces and explanations")
        ->type_name("PATH|off")
        ->capture_default_str();
    command.add_option("--allow-host", host_names_, "A DNS name by which browsers may reach the port; may repeat")
        ->type_name("NAME")
        ->allow_extra_args(false);
    command.add_option("--config", config_, "Lines of key = value, named like these flags; flags win")
        ->type_name("FILE");
    command.add_flag("--auto", auto_trace_, "Trace only the processes whose RSS keeps growing, and explain them");
    const auto cap = [&](const std::string& name, std::size_t& limit, int most, const std::string& help) {
        command.add_option(name, limit, help)
            ->type_name("COUNT")
            ->transform(decimal())
            ->check(CLI::Range(0, most).description(fmt::format("0-{}", most)))
            ->capture_default_str();
    };
    cap("--max-process-series", limits_.processes, 100'000, "Processes that get series of their own");
    cap("--max-function-series", limits_.functions, 500, "Functions of a service that get series, in each ranking");
    add_skip_frames_option(command, skip_frames_);
    selectors_.add_to(command);
    tracing_.add_to(command, TracingFlags::Default::SampledUnderBudget);
}

DaemonOptions DaemonFlags::resolve() {
    if (command_.count("--config") > 0) {
        std::vector<Setting> settings = load_config(config_);
        check(settings);
        std::erase_if(settings, [this](const Setting& setting) { return overrides(setting); });
        for (const Setting& setting : settings) apply(setting);
    }
    check_tree_has_root(selectors_.selector());
    return options();
}

/// Validates the file without the command line, one setting at a time, so that an error names the first bad line.
void DaemonFlags::check(const std::vector<Setting>& settings) {
    CLI::App command;
    DaemonFlags flags(command);
    for (const Setting& setting : settings) {
        flags.apply(setting);
        try {
            static_cast<void>(flags.options());
        } catch (const UsageError& error) {
            throw setting.error(printable(error.what()));
        }
    }
}

bool DaemonFlags::overrides(const Setting& setting) const {
    const auto given = [this](std::string_view key) { return command_.count(fmt::format("--{}", key)) > 0; };
    // A selector on the command line must not be widened by one in the file.
    if (std::ranges::count(kSelectorKeys, setting.key) > 0) return std::ranges::any_of(kSelectorKeys, given);
    return given(setting.key) || std::ranges::any_of(kRivalKeys, [&](const auto& rivals) {
               return (setting.key == rivals.first && given(rivals.second)) ||
                      (setting.key == rivals.second && given(rivals.first));
           });
}

void DaemonFlags::apply(const Setting& setting) {
    CLI::Option& option = option_for(setting, command_);
    const bool is_flag = option.get_expected_min() == 0;
    if (!is_flag && !setting.values) throw setting.error("a value is missing; write key = value");
    const std::vector<std::string> values = is_flag ? std::vector{truth_of(setting)} : *setting.values;
    if (option.get_items_expected_max() <= 1) {
        if (option.count() > 0) throw setting.error("an earlier line sets it too; remove one of them");
        if (values.size() != 1) throw setting.error("give one value, not a list");
    }
    if (values.empty()) return;
    try {
        option.add_result(values)->run_callback();
    } catch (const CLI::Error&) {
        throw setting.error(
            fmt::format("'{}' is not valid; give {}", printable(CLI::detail::join(values)), option.get_type_name()));
    }
}

DaemonOptions DaemonFlags::options() const {
    const Selector selector = selectors_.selector();
    const SkipPatterns checked(skip_frames_);
    TraceOptions tracing = tracing_.options();
    tracing.may_explain = true;
    DaemonOptions options{.tracer = {.selector = selector,
                                     .tracing = tracing,
                                     .watch_all = selector.empty(),
                                     .on_request = selector.empty() || (auto_trace_ && !selector.all),
                                     .auto_trace = auto_trace_,
                                     .scan_interval = kScanInterval,
                                     .max_ended = kMaxEndedImages,
                                     .memory_limit = kMaxDaemonTableBytes,
                                     .hands_over_ended = true},
                          .investigation = {.looks = {.time_share = kShareOfTimeForLooks,
                                                      .max_helpers = kMaxDaemonCensusHelpers,
                                                      .memory_limit = kMaxDaemonLookBytes,
                                                      .debug_directories = tracing.debug_directories},
                                            .skip_frames = skip_frames_},
                          .host_names = host_names_,
                          .limits = limits_,
                          .duration = tracing_.duration(),
                          .output = tracing_.output()};
    if (!is_off(listen_)) {
        options.listen = parse_tcp_address(listen_);
        options.host_names.push_back(options.listen->host);
    }
    if (!is_off(socket_)) {
        unix_address(socket_);
        options.socket = socket_;
    }
    return options;
}

}  // namespace heaptap::cli
