#include "report/words/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "report/views/growth.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

/// `explain` measures without the probes, so it sees past most of their blind spots.
std::string step_past(const BlindSpot& spot, const Process& process) {
    const bool would_help = process.state == ProcessState::Running && !process.verdict && spot.cause != "lost_calls" &&
                            spot.next_step.find("heaptap explain") == std::string::npos;
    return (would_help ? fmt::format("`heaptap explain {}` can tell. ", raw(process.pid)) : "") +
           printable(spot.next_step);
}

constexpr std::size_t kMaxPidsNamed = 8;
constexpr std::size_t kMaxDescendantsNamed = 4;
constexpr std::size_t kDescendantCommandWidth = 60;
/// In a shorter trace, a leak can hide between two samples or two windows.
constexpr double kMinSecondsToRuleOutGrowth = 10;

std::string pid_list(const std::vector<const Process*>& processes, std::string_view separator) {
    std::vector<int> pids;
    for (const Process* process : processes) {
        if (pids.size() == kMaxPidsNamed) return fmt::format("{}{}...", fmt::join(pids, separator), separator);
        pids.push_back(raw(process->pid));
    }
    return fmt::to_string(fmt::join(pids, separator));
}

std::vector<Warning> blind_spot_warnings(const std::vector<const Process*>& ranked) {
    std::vector<Warning> result;
    std::vector<std::vector<const Process*>> others;  // by warning
    std::map<std::string_view, std::size_t> by_cause;
    for (const Process* process : ranked) {
        if (!process->heap) continue;
        for (const BlindSpot& spot : process->heap->blind_spots) {
            const auto [entry, is_new] = by_cause.emplace(spot.cause, result.size());
            if (!is_new && ranked.size() > 1) {
                others[entry->second].push_back(process);
                continue;
            }
            result.push_back({.label = "Cannot see",
                              .text = fmt::format("{}: {}", process_title(*process),
                                                  sentence(spot.explanation.empty() ? spot.cause : spot.explanation)),
                              .next_step = step_past(spot, *process)});
            others.emplace_back();
        }
    }
    for (std::size_t index = 0; index < result.size(); index++) {
        if (others[index].empty()) continue;
        result[index].details.push_back(fmt::format("Likewise in {}: {}", counted(others[index].size(), "more process"),
                                                    pid_list(others[index], ", ")));
    }
    return result;
}

std::string descendant_line(const Descendant& descendant) {
    std::string text = fmt::format("pid {}: RSS {}", raw(descendant.pid), size_text(descendant.rss_bytes));
    if (const std::optional<double> change = descendant.rss_change_bytes) {
        text += fmt::format(", {} while watched", change_text(*change));
    }
    if (const auto slope = descendant.rss_growth_bytes_per_second; slope > 0.0) text += ", trend " + rate_text(*slope);
    return fmt::format("{}  {}", text, command_text(descendant.comm, descendant.cmdline, kDescendantCommandWidth));
}

std::optional<Warning> descendants_warning(const std::vector<const Process*>& ranked) {
    std::vector<const Process*> parents;
    std::vector<const Descendant*> growing;
    std::set<Pid> seen;
    bool all_judged = true;
    bool cut_short = false;
    for (const Process* process : ranked) {
        if (!process->untraced_descendants.empty()) parents.push_back(process);
        cut_short = cut_short || process->untraced_descendants.size() >= kMaxDescendantsListed;
        for (const Descendant& descendant : process->untraced_descendants) {
            if (!seen.insert(descendant.pid).second) continue;
            if (rss_grows(descendant)) growing.push_back(&descendant);
            all_judged = all_judged && descendant.rss_growth_bytes_per_second;
        }
    }
    if (parents.empty()) return std::nullopt;

    std::string verdict = all_judged ? "None grows" : "It is too early to tell whether any grows";
    if (!growing.empty()) verdict = fmt::format("{} {}", growing.size(), growing.size() == 1 ? "grows" : "grow");
    const std::string whose = parents.size() == 1 ? process_title(*parents[0]) : "pids " + pid_list(parents, ", ");
    Warning warning{
        .label = "Not traced",
        .text = fmt::format("{}{} of {}. {}{}", cut_short ? "at least " : "", counted(seen.size(), "descendant"), whose,
                            verdict, growing.empty() ? '.' : ':'),
        .next_step =
            parents.size() > kMaxPidsNamed
                ? "Add --tree to trace descendants too."
                : fmt::format("`heaptap attach --tree -p {}` traces descendants too.", pid_list(parents, ","))};
    std::ranges::stable_sort(growing, std::greater(), &Descendant::rss_change_bytes);
    for (const Descendant* descendant : growing) {
        if (warning.details.size() == kMaxDescendantsNamed) {
            warning.details.push_back(fmt::format("and {} more", growing.size() - kMaxDescendantsNamed));
            break;
        }
        warning.details.push_back(descendant_line(*descendant));
    }
    return warning;
}

/// `RSS grows by +1.50 MiB/s` or `RSS rose by 36.0 MiB`, for a process whose RSS grows.
std::string rss_growth_clause(const Process& process) {
    if (rss_grows_steadily(process)) return "RSS grows by " + rate_text(*process.rss_growth_bytes_per_second);
    return "RSS rose by " + size_text(watched_rss_change(process));
}

/// Whether traced blocks account for most of a rise in RSS that has stopped, or comes in steps.
bool heap_explains_rise(const Process& process) {
    return !rss_grows_steadily(process) && process.rss_change &&
           process.rss_change->live_heap_bytes > process.rss_change->total_bytes / 2;
}

}  // namespace

std::vector<Warning> process_warnings(const Process& process) { return warnings({&process}); }

std::vector<Warning> warnings(const std::vector<const Process*>& ranked) {
    std::vector<Warning> result = blind_spot_warnings(ranked);
    if (auto descendants = descendants_warning(ranked)) {
        // An untraced descendant that grows matters more than a blind spot in a process that does not.
        const bool leads = !descendants->details.empty() && !grows(*ranked.front());
        result.insert(leads ? result.begin() : result.end(), std::move(*descendants));
    }
    return result;
}

std::string warning_line(const Warning& warning) {
    std::string text = fmt::format("{}: {}", warning.label, warning.text);
    if (!warning.details.empty()) text += fmt::format(" {}.", fmt::join(warning.details, "; "));
    return warning.next_step.empty() ? text : fmt::format("{} Next: {}", text, warning.next_step);
}

std::string no_growth_text(const Process& process) {
    if (!process.heap) return "Cannot see which caller grows: the heap is not traced.";
    const Heap& heap = *process.heap;
    if (!heap.blind_spots.empty()) {
        return fmt::format("Cannot see which caller grows: the trace has a blind spot ({}).", blind_spot_causes(heap));
    }
    if (heap.caveats.incomplete) return "Cannot see which caller grows: the heap figures are incomplete.";
    if (!metric_value(heap, Metric::Growth) ||
        heap.traced_seconds.value_or(kMinSecondsToRuleOutGrowth) < kMinSecondsToRuleOutGrowth * 0.95) {
        return fmt::format("It is too early to tell which caller grows: that takes a trace of {:g} s or more.",
                           kMinSecondsToRuleOutGrowth);
    }
    if (rss_grows(process) && heap_explains_rise(process)) {
        return fmt::format(
            "Cannot see steady growth, yet {}, mostly in traced blocks: a cache that has filled, or a table that grows "
            "in steps. The callers by live bytes hold them; a longer trace tells which it is.",
            rss_growth_clause(process));
    }
    if (rss_grows(process)) {
        return fmt::format("Cannot see the cause: {}, but no traced caller grows. `heaptap explain PID` can tell.",
                           rss_growth_clause(process));
    }
    if (std::ranges::any_of(process.untraced_descendants, [](const Descendant& each) { return rss_grows(each); })) {
        return "Cannot see the cause: this process does not grow, but a descendant does, and is not traced.";
    }
    return "No caller is growing.";
}

}  // namespace heaptap
