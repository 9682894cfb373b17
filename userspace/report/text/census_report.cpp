#include "report/text/census_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/text.h"
#include "report/text/account_text.h"
#include "report/text/text_table.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kProcessesListed = 20;
constexpr std::size_t kLabelColumns = 7;
constexpr std::size_t kFirstFindingWidth = 60;

Bytes resident_total(const Process& process) {
    Bytes total = 0;
    for (const MemoryPart& part : process.resident_by_kind) total += part.bytes;
    return total;
}

std::string labelled(std::string_view label, const std::string& text) {
    std::string lines;
    for (const std::string& line : wrapped(text, kLabelColumns)) {
        lines += fmt::format("{:<{}}{}\n", std::exchange(label, ""), kLabelColumns, line);
    }
    return lines;
}

std::string describe_census(const Snapshot& snapshot, const Process& process, const FindingsOptions& options) {
    std::string text = process_title(process);
    if (process.state != ProcessState::Running)
        text += process.rss_bytes ? ", " + state_text(process) : ", from a core";
    for (const std::string& detail : process_details(process)) text += ", " + detail;
    text += "\n\n";
    if (!process.findings.empty()) text += findings_text(snapshot, process, options) + '\n';
    if (!process.resident_by_kind.empty())
        text += labelled(process.rss_bytes ? "RSS" : "Memory", resident_text(process));
    if (process.census) text += labelled("Heap", census_totals_text(*process.census));
    for (const std::string& note : process.notes) text += labelled("Note", printable(note));
    if (process.census) {
        for (const std::string& caveat : process.census->caveats) text += labelled("Note", printable(caveat));
    }
    const std::string next = census_next_step(process);
    return next.empty() ? text : text + labelled("Next", next);
}

std::string census_overview(const std::vector<const Process*>& ranked, std::size_t rows) {
    using enum TextTable::Align;
    TextTable table{kRight, kRight, kRight, kRight, kLeft, kLeft};
    table.add({"RSS", "IN USE", "LOST", "FREE", "PROCESS", "LARGEST FINDING"});
    for (const Process* process : std::span(ranked).first(std::min(ranked.size(), rows))) {
        const std::optional<Census>& census = process->census;
        std::string first = process->notes.empty() ? "" : process->notes.front();
        if (!process->findings.empty()) first = process->findings.front().summary;
        if (first.size() > kFirstFindingWidth)
            first.replace(character_start(first, kFirstFindingWidth - 3), first.size(), "...");
        table.add({size_text(process->rss_bytes), census ? size_text(census->used_bytes) : std::string(kUnknown),
                   census ? size_text(census->unreachable_bytes) : std::string(kUnknown),
                   census ? size_text(census->free_resident_bytes) : std::string(kUnknown), process_title(*process),
                   printable(first)});
    }
    std::string text = table.text("");
    if (ranked.size() > rows) text += fmt::format("and {}\n", counted(ranked.size() - rows, "smaller process"));
    return text + "A page that several of them share counts for each.\n";
}

}  // namespace

std::string resident_text(const Process& process) {
    const Bytes total = resident_total(process);
    std::vector<std::string> parts;
    Bytes rest = 0;
    for (const MemoryPart& part : process.resident_by_kind) {
        if (part.bytes < total / 200) {
            rest += part.bytes;
        } else {
            parts.push_back(fmt::format("{} {}", size_text(part.bytes), kind_text(part.kind)));
        }
    }
    if (rest > 0) parts.push_back(size_text(rest) + " other");
    return fmt::format("{} = {}", size_text(total), fmt::join(parts, " + "));
}

std::string census_next_step(const Process& process) {
    if (process.findings.empty() || process.verdict) return "";
    const Finding& first = process.findings.front();
    if (!first.advice.empty()) return "";
    const bool is_lost = first.kind == MemoryKind::Unreachable;
    if (process.state != ProcessState::Running) {
        return is_lost ? "`heaptap run -- COMMAND` names the line that allocates what is lost."
                       : "`heaptap diff` with the census of an earlier core shows what grew.";
    }
    return fmt::format("`heaptap explain {}` tells whether {}, and which line is the cause.", raw(process.pid),
                       is_lost ? "it still leaks" : "this grows");
}

bool has_findings(const Process& process) {
    return process.census || process.verdict || !process.findings.empty() || !process.resident_by_kind.empty();
}

std::string census_totals_text(const Census& census) {
    std::string lost = census.holders.empty() ? "pointers not followed" : "leaks cannot be told";
    if (census.unreachable_bytes) {
        lost = *census.unreachable_bytes == 0 ? "none of it lost" : size_text(census.unreachable_bytes) + " of it lost";
        if (census.sampled == true)
            lost = *census.unreachable_bytes == 0 ? "none of a sample lost" : "at least ~" + lost;
    }
    Bytes unread = 0;
    for (const CensusHeap& heap : census.heaps) unread += heap.unread_bytes;
    if (unread > census.used_bytes / 100) lost += fmt::format("; {} more could not be read", size_text(unread));
    return fmt::format("{}: {} in {}, {}; {} free, {} of it releasable", printable(census.allocator),
                       size_text(census.used_bytes), counted(census.used_blocks, "block"), lost,
                       size_text(census.free_resident_bytes),
                       census.releasable_bytes == 0 ? "none" : size_text(census.releasable_bytes));
}

std::string census_report(const Snapshot& snapshot, const ReportOptions& options, const std::map<Pid, Peeks>& peeks) {
    std::vector<const Process*> ranked;
    ranked.reserve(snapshot.processes.size());
    for (const Process& process : snapshot.processes) ranked.push_back(&process);
    std::ranges::stable_sort(ranked, std::greater(), [](const Process* process) { return resident_total(*process); });
    const std::size_t in_full = ranked.size() == 1 ? 1 : std::min(options.processes.value_or(1), ranked.size());
    std::string text = host_report(snapshot);
    for (const Account& account : selected_accounts(snapshot)) text += labelled("Cgroup", account_text(account));
    if (ranked.size() > 1) text += census_overview(ranked, std::max(kProcessesListed, in_full));
    for (const Process* process : std::span(ranked).first(in_full)) {
        const auto peeked = peeks.find(process->pid);
        text +=
            (text.empty() ? "" : "\n") +
            describe_census(snapshot, *process, {options.callers, peeked == peeks.end() ? Peeks() : peeked->second});
    }
    if (in_full < ranked.size()) text += fmt::format("\n--processes {} shows all of them in full.\n", ranked.size());
    return text;
}

}  // namespace heaptap
