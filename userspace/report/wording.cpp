#include "report/wording.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "analysis/frame_names.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

std::string with_error(std::optional<double> value, std::optional<double> error, Metric metric,
                       const Caveats& caveats) {
    const std::string margin = value ? error_text(*value, error) : "";
    return figure_text(value, metric, caveats) + (margin.empty() ? "" : " ") + margin;
}

std::string estimates_remark(const Heap& heap) {
    std::string text = fmt::format("~ marks estimates ({})", caveats_text(heap.caveats));
    if (heap.caveats.sampled && heap.sample_bytes)
        text += fmt::format(", a sample per {}", size_text(heap.sample_bytes));
    if (metric_error(heap, Metric::Allocated) > 0.0) text += "; +/- is one standard error";
    return text + '.';
}

std::optional<std::string> cost_remark(const Heap& heap) {
    std::string text;
    if (heap.coverage_ratio && (*heap.coverage_ratio < 1 || heap.budget_ratio)) {
        text = fmt::format("Probes were in place {} of the time (coverage)", percent_text(*heap.coverage_ratio));
    }
    if (heap.overhead_ratio) {
        text +=
            fmt::format("{} overhead {}", text.empty() ? "Measured" : "; measured", percent_text(*heap.overhead_ratio));
        if (heap.budget_ratio) text += fmt::format(", budget {}", percent_text(*heap.budget_ratio));
    }
    return text.empty() ? std::nullopt : std::optional(text + '.');
}

// Between windows, a steady cache of look-alike entries can pass for a leak. RSS is the one witness that sees the gaps.
bool growth_is_in_doubt(const Process& process) {
    return process.heap && process.heap->caveats.windowed && process.heap->growth_bytes_per_second > 0.0 &&
           process.rss_growth_bytes_per_second && *process.rss_growth_bytes_per_second <= 0;
}

std::string sentence(std::string_view text) { return printable(text) + (text.ends_with('.') ? "" : "."); }

}  // namespace

std::string size_text(std::optional<double> bytes) { return bytes ? format_bytes(*bytes) : std::string(kUnknown); }

std::string change_text(double bytes) { return (bytes >= 0.5 ? "+" : "") + format_bytes(bytes); }

std::string rate_text(double bytes_per_second) {
    // A leak of under a byte a second still adds up, so it must not read as none.
    const bool trickle = bytes_per_second != 0 && std::abs(bytes_per_second) < 0.95;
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

std::vector<std::string> heap_remarks(const Heap& heap) {
    std::vector<std::string> remarks;
    if (!heap.from_start) {
        remarks.push_back(
            fmt::format("Heap figures cover only blocks allocated since {}.", format_time(heap.traced_since)));
    }
    if (heap.caveats.any()) remarks.push_back(estimates_remark(heap));
    if (auto cost = cost_remark(heap)) remarks.push_back(std::move(*cost));
    if (heap.unknown_fate_bytes > 0U) {
        remarks.push_back(
            fmt::format("A further ~{} is of unknown fate: it may have been freed while probes were paused.",
                        size_text(heap.unknown_fate_bytes)));
    }
    if (heap.lost_events > 0) {
        remarks.push_back(
            fmt::format("Lost {}, so the heap figures are incomplete.", counted(heap.lost_events, "event")));
    }
    return remarks;
}

std::vector<std::string> process_remarks(const Process& process) {
    std::vector<std::string> remarks = process.heap ? heap_remarks(*process.heap) : std::vector<std::string>();
    if (growth_is_in_doubt(process)) {
        remarks.emplace_back("RSS is not growing with the heap, so that growth may be a cache seen through windows.");
    }
    if (!process.heap && process.untraced_reason) {
        remarks.push_back("Heap not traced: " + sentence(*process.untraced_reason));
    }
    if (process.pages) {
        remarks.emplace_back(kPagesRemark);
        if (const auto lost = process.pages->lost_events) {
            remarks.push_back(
                fmt::format("Lost {}, so the page figures are incomplete.", counted(lost, "fault sample")));
        }
    }
    for (const std::string& note : process.notes) remarks.push_back(sentence(note));
    return remarks;
}

std::vector<std::string> snapshot_remarks(const Snapshot& snapshot) {
    std::vector<std::string> remarks;
    for (const LostEvents& lost : snapshot.lost_events) {
        if (lost.count == 0) continue;
        remarks.push_back(fmt::format("Lost {} in all: {}", counted(lost.count, "event"), sentence(lost.reason)));
    }
    if (snapshot.dropped_processes > 0) {
        remarks.push_back(fmt::format("The record of ended programs was full: the snapshot lacks {}.",
                                      format_count(snapshot.dropped_processes)));
    }
    return remarks;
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

std::string command_text(const Process& process, std::size_t width) {
    if (!process.cmdline || process.cmdline->empty()) return printable(process.comm);
    std::string text;
    for (const std::string& word : *process.cmdline) {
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
