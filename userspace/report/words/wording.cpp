#include "report/words/wording.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "base/text.h"
#include "base/units.h"
#include "callers/frame_names.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

std::string with_error(std::optional<double> value, std::optional<double> error, Metric metric,
                       const Caveats& caveats) {
    const std::string margin = value ? error_text(*value, error) : "";
    return figure_text(value, metric, caveats) + (margin.empty() ? "" : " ") + margin;
}

}  // namespace

std::string size_text(std::optional<double> bytes) { return bytes ? format_bytes(*bytes) : std::string(kUnknown); }

std::string change_text(double bytes) { return (bytes >= 0.5 ? "+" : "") + format_bytes(bytes); }

std::string rate_text(double bytes_per_second) {
    if (std::abs(bytes_per_second) < kMinGrowth) return "0 B/s";
    // A leak of under a byte a second still adds up, so it must not read as none.
    const bool trickle = std::abs(bytes_per_second) < 0.95;
    return trickle ? fmt::format("{:+.1g} B/s", bytes_per_second) : change_text(bytes_per_second) + "/s";
}

std::string hourly_text(double bytes_per_second) { return change_text(bytes_per_second * 3600) + " an hour"; }

std::string percent_text(double ratio) {
    const double percent = ratio * 100;
    if (percent > 0 && percent < 0.1) return "<0.1%";
    if (percent > 99.9 && percent < 100) return ">99.9%";
    const bool near_an_end = percent < 9.95 || (percent > 99 && percent < 100);
    return fmt::format("{:.{}f}%", percent, near_an_end && std::llround(percent * 10) % 10 != 0 ? 1 : 0);
}

std::string counted(std::uint64_t count, std::string_view noun) {
    const std::string_view ending = noun.ends_with('s') ? "es" : "s";
    return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : ending);
}

std::string_view estimate_mark(const Caveats& caveats) { return caveats.any() ? "~" : ""; }

std::string error_text(double value, std::optional<double> error) {
    if (!error || *error <= 0) return "";
    return "+/-" +
           (*error < std::abs(value) ? percent_text(std::max(*error / std::abs(value), 0.001)) : size_text(error));
}

std::string figure_text(std::optional<double> value, Metric metric, const Caveats& caveats) {
    if (!value) return std::string(kUnknown);
    return std::string(estimate_mark(caveats)) + (metric == Metric::Growth ? rate_text(*value) : size_text(value));
}

std::string figure_text(const Site& site, Metric metric, const Caveats& caveats) {
    return with_error(metric_value(site, metric), metric_error(site, metric), metric, caveats);
}

std::string figure_text(const Heap& heap, Metric metric) {
    return with_error(metric_value(heap, metric), metric_error(heap, metric), metric, heap.caveats);
}

bool sees_whole_heap(const Heap& heap) { return heap.from_start && !heap.caveats.incomplete; }

std::string headline_figure(const Heap& heap, Metric metric) {
    const auto value = metric_value(heap, metric);
    if (value == 0.0 && heap.caveats.incomplete) return std::string(kUnknown);
    if (value == 0.0 && !heap.from_start && metric != Metric::Growth) return "none new";
    return figure_text(value, metric, heap.caveats);
}

std::string none_text(const Heap& heap, Metric metric) {
    const bool live = metric == Metric::Live;
    if (heap.caveats.incomplete) {
        return fmt::format("cannot see: the trace is incomplete, and holds no {}", live ? "live block" : "allocation");
    }
    if (heap.caveats.any()) return live ? "no block sampled during the trace is live" : "no allocation was sampled";
    if (heap.from_start) return live ? "no traced block is live" : "nothing was allocated";
    return live ? "no block allocated during the trace is live" : "nothing was allocated during the trace";
}

std::optional<std::string> rounding_text(const Heap& heap) {
    const auto rounding = static_cast<double>(heap.rounding_bytes.value_or(0));
    if (rounding == 0) return std::nullopt;
    return fmt::format("{0}{1} added by the allocator, {0}{2} in all", estimate_mark(heap.caveats),
                       change_text(rounding), size_text(static_cast<double>(heap.live_bytes) + rounding));
}

std::string short_lived_text(const Heap& heap) {
    if (!heap.died_young || heap.allocations == 0) return "";
    const double share = static_cast<double>(*heap.died_young) / static_cast<double>(heap.allocations);
    return fmt::format(", {}{} short-lived", estimate_mark(heap.caveats), percent_text(std::min(share, 1.0)));
}

std::string caveats_text(const Caveats& caveats) {
    std::string text;
    for (const auto& [name, member] : schema::kCaveats) {
        if (caveats.*member) text.append(text.empty() ? "" : ", ").append(name);
    }
    return text.empty() ? "exact" : text;
}

std::string blind_spot_causes(const Heap& heap) {
    std::string text;
    for (const BlindSpot& spot : heap.blind_spots) text.append(text.empty() ? "" : ", ").append(printable(spot.cause));
    return text;
}

std::string sentence(std::string_view text) {
    std::string result = printable(text);
    return result.ends_with('.') ? result : result + '.';
}

std::string process_title(const Process& process) {
    return fmt::format("{} (pid {})", printable(process.comm), raw(process.pid));
}

std::string state_text(const Process& process) {
    if (process.oom_killed) return "OOM-killed";
    if (process.state == ProcessState::Running) return "running";
    if (process.state == ProcessState::Execed) return "execed";
    if (process.exit_signal > 0) {
        const char* name = sigabbrev_np(*process.exit_signal);
        return name != nullptr ? fmt::format("killed by SIG{}", name)
                               : fmt::format("killed by signal {}", *process.exit_signal);
    }
    return process.exit_code > 0 ? fmt::format("exited with status {}", *process.exit_code) : "exited";
}

std::vector<std::string> process_details(const Process& process) {
    std::vector<std::string> details;
    if (process.forked) details.emplace_back("a forked copy");
    if (!process.unit.empty()) details.push_back("unit " + printable(process.unit));
    if (!process.container.empty()) details.push_back("container " + printable(process.container));
    return details;
}

std::string command_text(const std::string& comm, const std::optional<std::vector<std::string>>& cmdline,
                         std::size_t width) {
    if (!cmdline || cmdline->empty()) return printable(comm);
    std::string text;
    for (const std::string& word : *cmdline) {
        // Servers overwrite their first argument with a title, which is no path.
        const bool is_program_path = text.empty() && word.starts_with('/') && word.find(' ') == std::string::npos;
        text.append(text.empty() ? "" : " ").append(is_program_path ? base_name(word) : word);
        if (text.size() <= width) continue;
        return printable(text.substr(0, character_start(text, width))) + "...";
    }
    return printable(text);
}

std::string frame_text(const Frame& frame, std::size_t name_width) {
    const std::string name = abbreviate(frame_name(frame), name_width);
    const std::string place = frame_place(frame);
    if (place.empty() || place == name) return printable(name);
    // In stripped code the name already says which module it is.
    const bool by_offset = !frame.function && !frame.file && frame.offset;
    return printable(by_offset ? fmt::format("{}  call at {:#x}", name, *frame.offset)
                               : fmt::format("{}  {}", name, place));
}

}  // namespace heaptap
