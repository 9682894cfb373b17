#include "cli/tracing_options.h"

#include "base/error.h"
#include "base/units.h"
#include "cli/arguments.h"

namespace heaptap::cli {
namespace {

std::uint32_t parse_bounded(std::string_view option, const std::string& text, std::uint64_t least, std::uint64_t most) {
    const std::uint64_t value = parse_size(text);
    if (value < least || value > most) {
        throw UsageError("{} is '{}'; give a value from {} to {}", option, text, format_count(least),
                         format_count(most));
    }
    return value;
}

}  // namespace

std::optional<double> parse_budget(std::string_view text) {
    if (is_off(text)) return std::nullopt;
    const double percent = parse_percent(text).value_or(0);
    if (percent <= 0 || percent > 100) {
        throw UsageError("--budget is '{}'; give a percentage above 0 and up to 100, such as 2, or off", text);
    }
    return percent / 100;
}

void TracingFlags::add_to(CLI::App& command, Default mode) {
    mode_ = mode;
    const bool exact = mode == Default::Exact;
    const std::string group = "Tracing";
    const auto value = [&](const std::string& name, std::optional<std::string>& target, const std::string& type,
                           const std::string& help) {
        command
            .add_option_function<std::string>(
                name, [&target](const std::string& text) { target = text; }, help)
            ->type_name(type)
            ->group(group);
    };
    command
        .add_flag("--exact", exact_,
                  exact ? "Count every call, with no budget (the default)" : "Count every call, with no budget")
        ->group(group);
    value("--sample-bytes", sample_bytes_, "SIZE", "Sample one allocation for every SIZE bytes, on average");
    value("--budget", budget_, "PERCENT|off",
          fmt::format("The most time that probes may add (default: {})", exact ? "off" : "2"));
    command.add_flag("--pages", pages_, "Attribute the page faults that make RSS grow")->group(group);
    command.add_flag("--kernel", kernel_, "Attribute the memory that the kernel takes for them")->group(group);
    command.add_flag("--no-heap", no_heap_, "Place no uprobes")->group(group);
    value("--max-blocks", max_blocks_, "COUNT", "Live blocks that the kernel's table holds, such as 16M");
    command.add_option("--debug-dir", debug_directories_, "A further folder of debug files")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->group(group);
    value("-d,--duration", duration_, "TIME", "Stop tracing after this long, such as 30s or 5m");
    value("-o,--output", output_, "FILE", "Save the snapshot; gzipped if the name ends in .gz");
}

TraceOptions TracingFlags::options() const {
    TraceOptions options{
        .heap = !no_heap_, .pages = pages_, .kernel = kernel_, .debug_directories = debug_directories_};
    if (sample_bytes_) options.sample_bytes = parse_bounded("--sample-bytes", *sample_bytes_, 1, 1 << 30);
    if (max_blocks_) options.max_blocks = parse_bounded("--max-blocks", *max_blocks_, 64, 1 << 27);
    if (budget_) {
        options.budget = parse_budget(*budget_);
    } else if (mode_ == Default::SampledUnderBudget && !exact_) {
        options.budget = kDefaultBudget;
    }
    if (exact_ && (options.sample_bytes || options.budget)) {
        throw UsageError("--exact counts every call, so it cannot go with {}; drop one of them",
                         options.sample_bytes ? "--sample-bytes" : "--budget");
    }
    if (no_heap_ && (exact_ || options.sample_bytes)) {
        throw UsageError("--no-heap traces no allocation, so it cannot go with {}; drop one of them",
                         exact_ ? "--exact" : "--sample-bytes");
    }
    options.exact = exact_ || (mode_ == Default::Exact && !options.sample_bytes && !options.budget);
    return options;
}

std::optional<Duration> TracingFlags::duration() const {
    if (!duration_) return std::nullopt;
    const Duration duration = parse_duration(*duration_);
    if (duration == Duration::zero()) throw UsageError("--duration is 0; give a time such as 30s, or leave it out");
    return duration;
}

}  // namespace heaptap::cli
