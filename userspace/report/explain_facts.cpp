#include "report/explain_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "analysis/frame_names.h"
#include "analysis/summaries.h"
#include "base/text.h"
#include "report/account_text.h"
#include "report/census_report.h"
#include "report/stripped_hints.h"
#include "report/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kUnexaminedNamed = 3;
constexpr std::size_t kNotesOfExplanation = 3;
constexpr std::size_t kCgroupWidth = 60;

std::string footprint_text(const Explanation& explanation) {
    double total = 0;
    std::size_t running = 0;
    std::size_t without_pss = 0;
    for (const auto* list : {&explanation.examined, &explanation.unexamined}) {
        for (const Process* process : *list) {
            if (process->state != ProcessState::Running || !process->rss_bytes) continue;
            total += static_cast<double>(process->pss_bytes.value_or(*process->rss_bytes));
            running++;
            without_pss += process->pss_bytes ? 0 : 1;
        }
    }
    if (running < 2) return "";
    return fmt::format("{}{} in {}, with shared pages counted once{}.", without_pss > 0 ? "At most " : "",
                       size_text(total), counted(running, "running process"),
                       without_pss > 0 ? fmt::format(" in all but {}", without_pss) : " (PSS)");
}

/// Of the cgroup that fills up first.
std::string limit_text(const Snapshot& snapshot, const Explanation& explanation) {
    const MemoryLimit* first = nullptr;
    double pace = 0;  // 1 over the time left
    for (const Process* process : explanation.examined) {
        if (!process->memory_limit) continue;
        const MemoryLimit& limit = *process->memory_limit;
        const double own =
            growth_in_cgroup(snapshot, explanation, limit.cgroup) / static_cast<double>(limit.room() + 1);
        if (first == nullptr || own > pace) std::tie(first, pace) = std::pair(&limit, own);
    }
    const bool grows = explanation.verdict == GrowthVerdict::Growing;
    if (first == nullptr) {
        const bool runs = explanation.decisive->state == ProcessState::Running;
        return grows && runs ? "heaptap found no limit on its cgroup below the machine's own memory." : "";
    }
    const std::string state = fmt::format("The cgroup {} uses {} of its {}, page cache aside.",
                                          printable(abbreviate(first->cgroup, kCgroupWidth)),
                                          size_text(first->limit_bytes - first->room()), size_text(first->limit_bytes));
    return grows && pace > 0 ? fmt::format("Reached in about {} at this rate. {}", rough_time_text(1 / pace), state)
                             : state;
}

std::string unexamined_text(const Explanation& explanation) {
    std::vector<std::string> named;
    std::size_t ended = 0;
    std::size_t running = 0;
    for (const Process* process : explanation.unexamined) {
        if (process->state != ProcessState::Running) {
            ended++;
        } else if (running++ < kUnexaminedNamed) {
            const double growth = process->rss_growth_bytes_per_second.value_or(0);
            named.push_back(fmt::format("{} with RSS {}{}", process_title(*process), size_text(process->rss_bytes),
                                        growth > 0 ? " and " + rate_text(growth) : ""));
        }
    }
    if (running > named.size()) named.push_back(fmt::format("{} more", running - named.size()));
    if (ended > 0) named.push_back(fmt::format("{} that ended too soon", ended));
    return named.empty() ? "" : fmt::format("Not examined: {}.", fmt::join(named, "; "));
}

std::string cost_text(const Explanation& explanation) {
    const Heap* dearest = nullptr;
    for (const Process* process : explanation.examined) {
        const std::optional<Heap>& heap = process->heap;
        if (heap && heap->overhead_ratio && (dearest == nullptr || heap->overhead_ratio > dearest->overhead_ratio))
            dearest = &*heap;
    }
    if (dearest == nullptr) return "";
    return fmt::format(
        "Probes added {}{} to its time{}.", explanation.examined.size() > 1 ? "at most " : "",
        percent_text(*dearest->overhead_ratio),
        dearest->budget_ratio ? fmt::format(", of a budget of {:g}%", *dearest->budget_ratio * 100) : "");
}

std::string what_to_change(const Finding& finding) {
    switch (finding.kind) {
        case MemoryKind::Unreachable:
            return "Nothing points to these blocks: find the path that drops them unfreed.";
        case MemoryKind::Held:
        case MemoryKind::Runtime:
            return "It is still referred to: find what should remove entries, or set a bound.";
        case MemoryKind::Allocator:
            return "The program has freed this memory: tune the allocator, or have it give memory back.";
        case MemoryKind::Mapping:
            return "The program maps this memory itself: find what should unmap it, or give it a bound.";
        case MemoryKind::ThreadStacks:
            return "Find why these threads do not end, or are never joined.";
        case MemoryKind::Shared:
            return "Shared memory stays until it is truncated or removed: check what bounds its size.";
        case MemoryKind::Files:
            return "The kernel takes back clean file pages when memory is short, so this seldom needs a change.";
        case MemoryKind::Kernel:
            break;
    }
    if (finding.place == uses::kDescriptors) return "It leaks descriptors: find what should close them.";
    if (finding.place == uses::kPipes || finding.place == uses::kSockets) return "Find what should read or close them.";
    return "The kernel keeps this on its behalf: find why it makes that system call so often, or with ever new "
           "arguments.";
}

std::string advice_on_growth(const Snapshot& snapshot, const JointFinding& first, const std::string& again) {
    const Finding& finding = *first.finding;
    std::string text = finding.advice.empty() ? what_to_change(finding) + " " : "";
    const Frame* caller = caller_frame(snapshot, finding);
    const bool is_traced = first.process->heap || first.process->pages;
    if (caller != nullptr && caller->file) {
        text.insert(0, fmt::format("Start at {}. ", printable(frame_place(*caller))));
    } else if (caller != nullptr && caller->build_id) {
        text += symbols_advice(*caller);
    } else if (caller == nullptr && is_traced && finding.kind != MemoryKind::Allocator && !again.empty()) {
        text += fmt::format("No sample has named its code yet; try {}.", again);
    }
    return text.substr(0, text.find_last_not_of(' ') + 1);
}

std::string step_after_explanation(const Snapshot& snapshot, const Explanation& explanation) {
    constexpr double kMinMinutes = 2;
    const Process& process = *explanation.decisive;
    const double minutes = std::max(kMinMinutes, std::ceil(process.watched_seconds.value_or(0) * 5 / 60));
    const std::string again = process.state == ProcessState::Running
                                  ? fmt::format("`heaptap explain {} -d {:.0f}m`", raw(process.pid), minutes)
                                  : "";
    if (explanation.verdict == GrowthVerdict::Growing && !explanation.findings.empty())
        return advice_on_growth(snapshot, explanation.findings.front(), again);
    if (again.empty()) return "`heaptap run -- COMMAND` follows a program that ends this soon, from its start.";
    if (process.verdict && process.findings.empty() && process.watched_seconds == 0.0) return "";  // unreadable
    if (explanation.verdict == GrowthVerdict::Undecided) return fmt::format("Watch for longer: {}.", again);
    return fmt::format("If it grows only at times, run {} then, or `heaptap daemon --auto`.", again);
}

}  // namespace

std::string rough_time_text(double seconds) {
    constexpr double kMinute = 60;
    constexpr double kHour = 60 * kMinute;
    constexpr double kDay = 24 * kHour;
    const auto in_units = [&](double length, std::string_view unit) {
        return counted(std::llround(seconds / length), unit);
    };
    if (seconds < 2 * kMinute) return fmt::format("{:.0f} s", seconds);
    if (seconds < 2 * kHour) return in_units(kMinute, "minute");
    return seconds < 2 * kDay ? in_units(kHour, "hour") : in_units(kDay, "day");
}

std::vector<Paragraph> explanation_facts(const Snapshot& snapshot, const Explanation& explanation) {
    std::vector<Paragraph> facts;
    const auto add = [&](const char* label, std::string text) {
        if (!text.empty()) facts.push_back({Paragraph::Part::Fact, label, std::move(text)});
    };
    const Process& process = *explanation.decisive;
    const std::string whose = explanation.examined.size() > 1 ? fmt::format("Of pid {}: ", raw(process.pid)) : "";
    for (const Account& account : selected_accounts(snapshot)) add("Cgroup", account_text(account));
    add("Total", footprint_text(explanation));
    if (!process.resident_by_kind.empty()) add("RSS", whose + resident_text(process));
    add("Limit", limit_text(snapshot, explanation));
    add("Cost", cost_text(explanation));
    add("Note", unexamined_text(explanation));
    std::vector<std::string> notes = process.notes;
    if (process.census) notes.insert(notes.end(), process.census->caveats.begin(), process.census->caveats.end());
    for (const std::string& note : std::span(notes).first(std::min(notes.size(), kNotesOfExplanation)))
        add("Note", whose + printable(note));
    if (notes.size() > kNotesOfExplanation)
        add("Note", fmt::format("--format json has {}.", counted(notes.size() - kNotesOfExplanation, "further note")));
    // Page faults give stacks even where the heap cannot be probed.
    if (!process.heap && !process.pages && process.untraced_reason &&
        std::ranges::none_of(process.findings, [](const Finding& finding) { return finding.stack.has_value(); }))
        add("Stacks", "None: " + sentence(*process.untraced_reason));
    add("Next", step_after_explanation(snapshot, explanation));
    return facts;
}

}  // namespace heaptap
