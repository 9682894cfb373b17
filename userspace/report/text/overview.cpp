#include "report/text/overview.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/units.h"
#include "report/views/growth.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kRunningRows = 12;
constexpr std::size_t kEndedRows = 10;
constexpr std::size_t kEndedRowsBelowRunning = 4;
constexpr std::size_t kListedCommandWidth = 44;

std::string listed_command(const Process& process) {
    return (process.forked ? "[fork] " : "") + command_text(process, kListedCommandWidth);
}

std::string heap_cell(const Process& process, Metric metric) {
    return process.heap ? headline_figure(*process.heap, metric) : "-";
}

Overview running_table(const std::vector<const Process*>& running, std::size_t limit) {
    const bool only_new = std::ranges::any_of(
        running, [](const Process* process) { return process->heap && !process->heap->from_start; });
    Overview table{.titles = {"PID", "RSS", "CHANGE", "RSS GROWTH", "PSS", only_new ? "NEW LIVE" : "LIVE",
                              "HEAP GROWTH", "COMMAND"},
                   .figures = 7};
    for (const Process* process : running) {
        if (table.rows.size() == limit) {
            const auto growing = std::count_if(running.begin() + std::ssize(table.rows), running.end(),
                                               [](const Process* other) { return grows(*other); });
            table.footer.push_back(fmt::format("... and {}{}", counted(running.size() - limit, "more running process"),
                                               growing > 0 ? fmt::format(", {} of them growing", growing) : ""));
            break;
        }
        const std::optional<double> change = watched_rss_change(*process);
        table.rows.push_back(
            {process,
             {std::to_string(raw(process->pid)), size_text(process->rss_bytes),
              change ? change_text(*change) : std::string(process->rss_change ? "new" : kUnknown),
              figure_text(process->rss_growth_bytes_per_second, Metric::Growth, {}), size_text(process->pss_bytes),
              heap_cell(*process, Metric::Live), heap_cell(*process, Metric::Growth), listed_command(*process)}});
    }
    if (running.size() > 1) {
        table.footer.push_back(
            fmt::format("{} hold {}.", counted(running.size(), "running process"), total_text(running)));
    }
    return table;
}

Overview ended_table(const std::vector<const Process*>& ended, std::size_t limit) {
    std::vector<std::pair<const Process*, std::size_t>> folds;  // the first process of each key, and the count
    std::map<std::string, std::size_t> by_key;
    for (const Process* process : ended) {
        const auto [entry, is_new] = by_key.emplace(fold_key(*process), folds.size());
        if (is_new) folds.emplace_back(process, 0);
        folds[entry->second].second++;
    }
    folds.resize(std::min(folds.size(), limit));
    const bool folded = std::ranges::any_of(folds, [](const auto& fold) { return fold.second > 1; });

    Overview table{
        .titles = {"PID", "MAX RSS", "HEAP PEAK", "LIVE", "ALLOCATED", folded ? "RUNS" : "", "STATE", "COMMAND"},
        .figures = 6};
    std::size_t rest = ended.size();
    for (const auto& [process, runs] : folds) {
        table.rows.push_back(
            {process,
             {std::to_string(raw(process->pid)), size_text(process->max_rss_bytes), heap_cell(*process, Metric::Peak),
              heap_cell(*process, Metric::Live), heap_cell(*process, Metric::Allocated),
              folded ? format_count(runs) : "", state_text(*process), listed_command(*process)}});
        rest -= runs;
    }
    if (rest > 0) table.footer.push_back(fmt::format("... and {} that ended", counted(rest, "smaller program")));
    if (folded) table.footer.emplace_back("A row of several RUNS shows the largest of them.");
    return table;
}

}  // namespace

std::vector<Overview> overviews(const std::vector<const Process*>& ranked, std::size_t min_rows) {
    std::vector<const Process*> running;
    std::vector<const Process*> ended;
    for (const Process* process : ranked) (is_running(*process) ? running : ended).push_back(process);
    std::vector<Overview> tables;
    if (!running.empty()) tables.push_back(running_table(running, std::max(min_rows, kRunningRows)));
    if (!ended.empty()) {
        tables.push_back(ended_table(ended, std::max(min_rows, running.empty() ? kEndedRows : kEndedRowsBelowRunning)));
    }
    return tables;
}

std::string fold_key(const Process& process) {
    return fmt::format("{} {} {}", process.forked, state_text(process), process.comm);
}

std::string total_text(const std::vector<const Process*>& running) {
    double rss = 0;
    double pss = 0;
    std::size_t without_pss = 0;
    for (const Process* process : running) {
        rss += static_cast<double>(process->rss_bytes.value_or(0));
        pss += static_cast<double>(process->pss_bytes.value_or(process->rss_bytes.value_or(0)));
        without_pss += process->pss_bytes ? 0 : 1;
    }
    if (without_pss == running.size()) {
        return rss == 0 ? "an unknown amount"
                        : fmt::format("at most {} (RSS, which counts a shared page in each)", size_text(rss));
    }
    return fmt::format("{}{} with shared pages counted once (PSS); RSS adds up to {}",
                       without_pss > 0 ? "at most " : "", size_text(pss), size_text(rss));
}

}  // namespace heaptap
