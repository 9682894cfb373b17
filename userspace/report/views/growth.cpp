#include "report/views/growth.h"

#include <algorithm>
#include <tuple>

namespace heaptap {
namespace {

constexpr double kKibibyte = 1024;

/// A slow slope counts once it has added up to more than the few pages that any process touches now and then.
bool slope_matters(std::optional<double> slope, std::optional<double> change) {
    return slope >= 4 * kKibibyte || (slope >= kMinGrowth && change.value_or(64 * kKibibyte) >= 64 * kKibibyte);
}

bool rise_matters(double rise, std::optional<Bytes> rss) {
    return rise >= std::max(kKibibyte * kKibibyte, static_cast<double>(rss.value_or(0)) / 200);
}

/// Leaves out mapped files: a forked worker faults its code in again without using any more memory.
double rss_rise(const Process& process) {
    const std::optional<double> change = watched_rss_change(process);
    return change ? *change - static_cast<double>(process.rss_change->file_bytes) : 0;
}

double heap_growth(const Process& process) {
    return process.heap ? metric_value(*process.heap, Metric::Growth).value_or(0) : 0;
}

/// Kernel memory allocated for the process during the trace and not freed. 0 under `explain`, whose findings cover it.
double kernel_rise(const Process& process) {
    double bytes = 0;
    if (!process.kernel || process.verdict) return bytes;
    for (const PageSite& site : process.kernel->sites) bytes += static_cast<double>(site.resident_bytes.value_or(0));
    return bytes;
}

/// Bytes a second, by whichever measure is highest.
double pace(const Process& process) {
    constexpr double kMinSeconds = 10;  // or a worker that has just started would outrank every leak
    double watched = process.heap ? process.heap->traced_seconds.value_or(0) : 0;
    if (const auto& timeline = process.timeline; timeline && !process.heap) {
        watched = timeline->interval_seconds * static_cast<double>(timeline->points.size());
    }
    return std::max({process.rss_growth_bytes_per_second.value_or(0), heap_growth(process),
                     (rss_rise(process) + kernel_rise(process)) / std::max(watched, kMinSeconds)});
}

}  // namespace

bool freed_nearly_all(const Process& process) {
    return !is_running(process) && process.heap && process.heap->peak_bytes > process.heap->live_bytes * 10;
}

std::optional<std::int64_t> watched_rss_change(const Process& process) {
    if (!process.rss_change || process.rss_bytes == static_cast<Bytes>(process.rss_change->total_bytes)) {
        return std::nullopt;
    }
    return process.rss_change->total_bytes;
}

bool rss_grows_steadily(const Process& process) {
    return slope_matters(process.rss_growth_bytes_per_second, watched_rss_change(process));
}

bool rss_grows(const Process& process) {
    return rss_grows_steadily(process) || rise_matters(rss_rise(process), process.rss_bytes);
}

bool rss_grows(const Descendant& descendant) {
    return slope_matters(descendant.rss_growth_bytes_per_second, descendant.rss_change_bytes) ||
           rise_matters(static_cast<double>(descendant.rss_change_bytes.value_or(0)), descendant.rss_bytes);
}

bool grows(const Process& process) {
    return is_running(process) &&
           (rss_grows(process) || heap_growth(process) > 0 || rise_matters(kernel_rise(process), std::nullopt));
}

std::vector<const Process*> ranked_processes(const Snapshot& snapshot, Metric metric) {
    using Figure = std::optional<double>;
    using Rank = std::tuple<Figure, bool, bool, Figure, Figure, std::optional<Bytes>>;
    std::vector<std::pair<Rank, const Process*>> ranked;
    for (const Process& process : snapshot.processes) {
        Figure chosen;
        Figure live;
        if (process.heap && !process.heap->sites.empty()) {
            const bool by_peak = metric == Metric::Live && freed_nearly_all(process);
            chosen = metric_value(*process.heap, by_peak ? Metric::Peak : metric);
            live = process.heap->live_bytes;
        }
        ranked.emplace_back(Rank{grows(process) ? Figure(pace(process)) : std::nullopt, is_running(process),
                                 process.oom_killed, chosen, live, process.max_rss_bytes},
                            &process);
    }
    std::ranges::stable_sort(ranked, [](const auto& left, const auto& right) { return left.first > right.first; });
    std::vector<const Process*> processes;
    processes.reserve(ranked.size());
    for (const auto& entry : ranked) processes.push_back(entry.second);
    return processes;
}

}  // namespace heaptap
