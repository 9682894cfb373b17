#include "report/text/diff_remarks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "report/text/findings_text.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxRemarksOfAKind = 4;
constexpr std::size_t kFailedCommandWidth = 60;

/// `shop (pid 412) and 3 more`
std::string first_and_more(const std::vector<const Process*>& processes) {
    const std::string first = process_title(*processes.front());
    return processes.size() == 1 ? first : fmt::format("{} and {} more", first, format_count(processes.size() - 1));
}

std::string why_no_figure(const Process& process, const DiffSide& side, DiffMetric metric) {
    if (metric == DiffMetric::Growth)
        return fmt::format("{} grew, and has no verdict in the new snapshot", process_title(process));
    if (!is_traced(metric) || process.heap) {
        return fmt::format("the {} of {} is unknown in the {} snapshot{}", diff_metric_title(metric),
                           process_title(process), side.name,
                           metric == DiffMetric::Peak ? fmt::format(", as {}", why_unmeasured(Metric::Peak)) : "");
    }
    return fmt::format("the heap of {} is not traced in the {} snapshot{}", process_title(process), side.name,
                       process.untraced_reason ? fmt::format(" ({})", printable(*process.untraced_reason)) : "");
}

std::string what_is_missed(const Heap& heap) {
    if (!heap.blind_spots.empty()) return fmt::format(" ({})", blind_spot_causes(heap));
    return heap.lost_events > 0 ? fmt::format(" (lost {})", counted(heap.lost_events, "event")) : "";
}

void add_some(std::vector<std::string>& remarks, std::string_view opening, const std::vector<std::string>& clauses) {
    for (std::size_t index = 0; index < std::min(clauses.size(), kMaxRemarksOfAKind); index++)
        remarks.push_back(fmt::format("{}: {}.", opening, clauses[index]));
    if (clauses.size() > kMaxRemarksOfAKind) {
        remarks.push_back(fmt::format("{}: {} more; `heaptap report` shows them.", opening,
                                      format_count(clauses.size() - kMaxRemarksOfAKind)));
    }
}

void add_failures(std::vector<std::string>& remarks, const DiffSide& side) {
    std::vector<std::string> clauses;
    clauses.reserve(side.failed.size());
    for (const Process* process : side.failed) {
        clauses.push_back(fmt::format("`{}` (pid {}) {}", command_text(*process, kFailedCommandWidth),
                                      raw(process->pid), state_text(*process)));
    }
    add_some(remarks, fmt::format("The {} run failed, so it may have stopped short", side.name), clauses);
}

void add_limits_of_heaps(std::vector<std::string>& remarks, const DiffSide& side, DiffMetric metric) {
    std::vector<const Process*> late;
    Bytes unknown_fate = 0;
    for (const Process* process : side.compared) {
        if (!process->heap->from_start) late.push_back(process);
        unknown_fate += process->heap->unknown_fate_bytes.value_or(0);
    }
    const auto add = [&](const std::string& clause) {
        remarks.push_back(fmt::format("In the {} snapshot, {}.", side.name, clause));
    };
    if (!side.untraced.empty()) add(fmt::format("the heap of {} is not traced", first_and_more(side.untraced)));
    if (!late.empty())
        add(fmt::format("the figures of {} cover only what was allocated while traced", first_and_more(late)));
    if (side.caveats.any()) add(fmt::format("~ marks estimates ({})", caveats_text(side.caveats)));
    if (unknown_fate > 0 && metric == DiffMetric::Live)
        add(fmt::format("a further ~{} may have been freed while probes were paused", size_text(unknown_fate)));
}

/// What changed in two censuses, other than the blocks in use.
void add_other_kinds(std::vector<std::string>& remarks, const Diff& diff) {
    constexpr std::int64_t kNotableBytes = 1 << 20;
    std::map<MemoryKind, FigureChange> changes;
    for (const std::size_t index : {0, 1}) {
        for (const Process* process : diff.sides.at(index).compared) {
            for (const MemoryPart& part : process->resident_by_kind) {
                (index == 0 ? changes[part.kind].before : changes[part.kind].after) += part.bytes;
            }
        }
    }
    for (const auto& [kind, change] : changes) {
        if (kind == MemoryKind::Held || std::abs(change.rise()) < kNotableBytes) continue;
        remarks.push_back(fmt::format("Of RSS, \"{}\" went from {} to {}.", kind_text(kind), size_text(change.before),
                                      size_text(change.after)));
    }
}

}  // namespace

std::string_view diff_metric_title(DiffMetric metric) {
    constexpr std::array<std::string_view, kDiffMetricNames.size()> kTitles{
        "live heap", "heap peak", "bytes allocated", "allocations", "max RSS", "heap in use", "growth"};
    return kTitles.at(raw(metric));
}

std::string diff_figure_text(std::uint64_t value, DiffMetric metric, const Caveats& caveats) {
    return std::string(estimate_mark(caveats)) +
           (metric == DiffMetric::Allocations ? format_count(value) : size_text(value)) +
           (metric == DiffMetric::Growth ? "/s" : "");
}

std::string diff_rise_text(std::int64_t rise, DiffMetric metric) {
    if (metric == DiffMetric::Growth) return rate_text(static_cast<double>(rise));
    if (metric != DiffMetric::Allocations) return change_text(static_cast<double>(rise));
    return rise == 0 ? "0" : (rise > 0 ? "+" : "-") + format_count(std::abs(rise));
}

std::vector<std::string> why_left_out(const Diff& diff) {
    std::vector<std::string> clauses;
    for (const DiffSide& side : diff.sides) {
        for (const Process* process : side.left_out) clauses.push_back(why_no_figure(*process, side, diff.metric));
    }
    return clauses;
}

std::vector<std::string> why_incomplete(const Diff& diff) {
    std::vector<std::string> clauses;
    for (const DiffSide& side : diff.sides) {
        for (const Process* process : side.incomplete) {
            clauses.push_back(fmt::format("the heap figures of {} in the {} snapshot are incomplete{}",
                                          process_title(*process), side.name,
                                          is_traced(diff.metric) ? what_is_missed(*process->heap) : ""));
        }
        // Dropping old processes is normal for a daemon, but makes the totals of a finished run incomplete.
        const bool finished = std::ranges::count(side.snapshot->processes, ProcessState::Running, &Process::state) == 0;
        if (finished && side.snapshot->dropped_processes > 0) {
            clauses.push_back(fmt::format("the {} snapshot had no room for {}", side.name,
                                          counted(side.snapshot->dropped_processes, "ended program")));
        }
    }
    return clauses;
}

std::vector<std::string> diff_remarks(const Diff& diff) {
    std::vector<std::string> remarks;
    for (const DiffSide& side : diff.sides) add_failures(remarks, side);
    add_some(remarks, diff.metric == DiffMetric::Growth ? "Not compared" : "Left out of both sides",
             why_left_out(diff));
    add_some(remarks, "Not all was seen", why_incomplete(diff));
    if (diff.metric == DiffMetric::Used) add_other_kinds(remarks, diff);
    for (const OtherRise& other : diff.other_rises) {
        remarks.push_back(fmt::format("The {} rose from {} to {}; compare that with --metric {}.",
                                      diff_metric_title(other.metric),
                                      diff_figure_text(other.total.before, other.metric, other.caveats[0]),
                                      diff_figure_text(other.total.after, other.metric, other.caveats[1]),
                                      kDiffMetricNames.at(raw(other.metric))));
    }
    for (const DiffSide& side : diff.sides) {
        if (is_traced(diff.metric)) add_limits_of_heaps(remarks, side, diff.metric);
        for (const LostEvents& lost : side.snapshot->lost_events) {
            if (lost.count == 0) continue;
            remarks.push_back(fmt::format("The {} trace lost {}: {}.", side.name, counted(lost.count, "event"),
                                          printable(lost.reason)));
        }
    }
    if (const std::size_t superseded = diff.sides[0].superseded + diff.sides[1].superseded; superseded > 0) {
        remarks.push_back(
            fmt::format("Not counted: {} of programs that still run.", counted(superseded, "ended process")));
    }
    const bool is_peak = diff.metric == DiffMetric::Peak || diff.metric == DiffMetric::MaxRss;
    if (is_peak && std::max(diff.sides[0].compared.size(), diff.sides[1].compared.size()) > 1)
        remarks.emplace_back("The total adds up the largest process of each program; --comm picks programs.");
    return remarks;
}

}  // namespace heaptap
