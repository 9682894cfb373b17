#include "report/text/explain_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/text.h"
#include "callers/callers.h"
#include "callers/frame_names.h"
#include "callers/ownership.h"
#include "report/text/account_text.h"
#include "report/text/census_report.h"
#include "report/words/stripped_hints.h"
#include "report/words/wording.h"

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

std::string state_of_limit(const MemoryLimit& limit) {
    const std::string use =
        fmt::format("uses {} of its {}", size_text(limit.limit_bytes - limit.room()), size_text(limit.limit_bytes));
    if (limit.cgroup.empty()) return fmt::format("No cgroup's limit comes before the machine's, which {}.", use);
    return fmt::format("The cgroup {} {}, page cache aside.{}", printable(abbreviate(limit.cgroup, kCgroupWidth)), use,
                       limit.throttles == true ? " That is memory.high, past which it is slowed to a crawl." : "");
}

/// Describes the limit that will be reached first: a cgroup's or the machine's.
std::string limit_text(const Snapshot& snapshot, const Explanation& explanation) {
    const MemoryLimit* first = nullptr;
    double pace = 0;  // 1 over the time left
    const auto consider = [&](const MemoryLimit& limit, double growth) {
        const double own = growth / static_cast<double>(limit.room() + 1);
        if (first == nullptr || own > pace) std::tie(first, pace) = std::pair(&limit, own);
    };
    for (const Process* process : explanation.examined) {
        if (const auto& limit = process->memory_limit)
            consider(*limit, growth_in_cgroup(snapshot, explanation, limit->cgroup));
    }
    const bool grows = explanation.verdict == GrowthVerdict::Growing;
    const Process& process = *explanation.decisive;
    if (grows && process.machine_memory) consider(*process.machine_memory, explanation.unbounded_growth);
    if (first == nullptr) return "";
    if (!grows || pace == 0) return state_of_limit(*first);
    return fmt::format("{} {}{}. {}", process.slowing == true ? "Not reached for at least" : "Reached in about",
                       rough_time_text(1 / pace), process.slowing == true ? "" : " at this rate",
                       state_of_limit(*first));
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
    const double counted_growth = explanation.growth_of_like_workers;
    const std::string in_rate =
        counted_growth > 0 ? fmt::format(" The rate above includes {} of their RSS.", rate_text(counted_growth)) : "";
    return named.empty() ? "" : fmt::format("Not examined: {}.{}", fmt::join(named, "; "), in_rate);
}

std::string cost_text(const Explanation& explanation) {
    const Process* dearest = nullptr;
    const auto probes_of = [](const Process& process) {
        const std::optional<Heap>& heap = process.heap;
        // A trace starts with a small initial budget, which inflates the overhead of a very short one.
        return heap && heap->traced_seconds.value_or(1) >= 1 ? heap->overhead_ratio : std::nullopt;
    };
    const auto looks_of = [](const Process& process) {
        return process.cost ? process.cost->looks_ratio : std::nullopt;
    };
    const auto sum_of = [&](const Process& process) {
        return probes_of(process).value_or(0) + looks_of(process).value_or(0);
    };
    for (const Process* process : explanation.examined) {
        if ((probes_of(*process) || looks_of(*process)) && (dearest == nullptr || sum_of(*process) > sum_of(*dearest)))
            dearest = process;
    }
    if (dearest == nullptr) return "";
    const double budget = dearest->heap ? dearest->heap->budget_ratio.value_or(0) : 0;
    const char* means = !probes_of(*dearest) ? "Reading it" : looks_of(*dearest) ? "Probes and reading" : "Probes";
    std::string text = fmt::format("{} added {}{} to its time{}.", means,
                                   explanation.examined.size() > 1 && sum_of(*dearest) >= 0.001 ? "at most " : "",
                                   percent_text(sum_of(*dearest)),
                                   budget > 0 ? fmt::format(", of a budget of {:g}%", budget * 100) : "");
    if (const std::optional<Cost>& own = dearest->cost; own && own->cpu_seconds && own->peak_bytes)
        text += fmt::format(" heaptap took {:.1f} s of CPU and {}.", *own->cpu_seconds, size_text(*own->peak_bytes));
    return text;
}

/// Advice that follows from the kind of memory alone. Some applies only if the user can change the code.
std::string what_to_change(const Finding& finding, bool is_own_code) {
    if (finding.place == uses::kDescriptors) return "It leaks descriptors: find what should close them.";
    if (finding.place == uses::kPipes || finding.place == uses::kSockets) return "Find what should read or close them.";
    if (finding.place == uses::kCopies) return "Keep what the forks share out of the pages that they write to.";
    if (finding.kind == MemoryKind::ThreadStacks && finding.stack_role == StackRole::Started)
        return "Find why these threads do not end, or are never joined.";
    if (!is_own_code) return "";
    if (finding.kind == MemoryKind::Unreachable)
        return "The program can no longer reach these blocks, so it will never free them.";
    if (finding.kind == MemoryKind::Shared) return "Shared memory stays until it is truncated or removed.";
    return "";
}

bool is_unread_runtime(const Finding& finding) {
    return finding.kind == MemoryKind::Runtime && !finding.blocks && !finding.advice.empty();
}

/// A line is named only if it is the program's own, and the samples agree on it.
std::string advice_on_growth(const Snapshot& snapshot, const JointFinding& first, const std::string& again) {
    const Finding& finding = *first.finding;
    const Frame* caller = finding.confidence != Confidence::Low ? caller_frame(snapshot, finding) : nullptr;
    const auto own =
        caller != nullptr ? own_position(snapshot, *finding.stack, finding.caller.value_or(0)) : std::nullopt;
    std::vector<std::string> steps;
    if (own)
        steps.push_back(fmt::format("Start at {}.", printable(frame_place(snapshot.frame((*finding.stack)[*own])))));
    if (finding.advice.empty()) steps.push_back(what_to_change(finding, own.has_value()));
    const bool is_traced = first.process->heap || first.process->pages;
    const auto runtime = std::ranges::find_if(first.process->findings, is_unread_runtime);
    if (!own && runtime != first.process->findings.end()) {
        steps.push_back(printable(runtime->advice.front()));  // an interpreter's symbols would not name the script
    } else if (!own && caller != nullptr && !caller->file && caller->build_id && finding.kind != MemoryKind::Runtime) {
        steps.push_back(symbols_advice(*caller));
    } else if (caller == nullptr && is_traced && finding.blocks && !again.empty()) {
        steps.push_back(fmt::format("The samples do not settle which code makes it; {} takes more of them.", again));
    }
    std::erase(steps, "");
    if (steps.empty() && !finding.advice.empty()) return printable(finding.advice.front());
    return fmt::to_string(fmt::join(steps, " "));
}

/// The remedy for a collected heap, or for free memory that makes up most of the process.
std::string standing_advice(const Process& process, GrowthVerdict verdict) {
    for (const Finding& finding : process.findings) {
        if (finding.advice.empty()) continue;
        const bool is_waste =
            finding.kind == MemoryKind::Allocator && finding.bytes > process.rss_bytes.value_or(UINT64_MAX) / 2;
        const bool is_unjudged = is_unread_runtime(finding) && !finding.growth_bytes_per_second;
        if (verdict == GrowthVerdict::Steady ? is_waste : is_unjudged && process.provisional == false)
            return printable(is_waste ? finding.advice.back() : finding.advice.front());
    }
    return "";
}

std::string step_after_explanation(const Snapshot& snapshot, const Explanation& explanation) {
    constexpr double kMinMinutes = 2;
    const Process& process = *explanation.decisive;
    const double minutes = std::max(kMinMinutes, std::round(process.watched_seconds.value_or(0) * 5 / 60));
    const std::string again = process.state == ProcessState::Running
                                  ? fmt::format("`heaptap explain {} -d {:.0f}m`", raw(process.pid), minutes)
                                  : "";
    if (explanation.verdict == GrowthVerdict::Growing && !explanation.findings.empty())
        return advice_on_growth(snapshot, explanation.findings.front(), again);
    if (again.empty()) return "`heaptap run -- COMMAND` follows a program that ends this soon, from its start.";
    if (explanation.verdict == GrowthVerdict::Filling) return "";
    if (std::string advice = standing_advice(process, explanation.verdict); !advice.empty()) return advice;
    if (explanation.verdict == GrowthVerdict::Steady)
        return fmt::format("If it grows only at times, run {} then, or `heaptap daemon --auto`.", again);
    const bool time_would_help = process.provisional != false && process.heaptap_lacked_memory != true;
    return time_would_help ? fmt::format("Watch for longer: {}.", again) : "";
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
