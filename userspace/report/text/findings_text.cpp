#include "report/text/findings_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "callers/frame_names.h"
#include "callers/ownership.h"
#include "report/text/text_table.h"
#include "report/words/finding_words.h"
#include "report/words/stripped_hints.h"
#include "report/words/wording.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

constexpr std::size_t kTypeWidth = 70;
constexpr std::size_t kStepWidth = 40;
constexpr std::size_t kFindingsInFull = 3;
constexpr std::size_t kStepsShown = 5;
constexpr std::size_t kFramesOfFinding = 4;
constexpr std::size_t kGroupsShown = 3;
constexpr double kShareToExplain = 0.1;

/// As a share of all findings' bytes. Lower for leaks, and higher for files, since every program maps libraries.
double share_that_matters(MemoryKind kind) {
    if (kind == MemoryKind::Unreachable) return 0.001;
    return kind == MemoryKind::Files ? 0.1 : 0.02;
}

std::string path_line(const Finding& finding) {
    std::vector<std::string> steps;
    for (const std::string& step : *finding.held_by) {
        steps.push_back(printable(abbreviate(step, steps.empty() ? kTypeWidth : kStepWidth)));
    }
    if (steps.size() > kStepsShown) {
        steps.erase(steps.begin() + 3, steps.end() - (kStepsShown - 3));
        steps.insert(steps.begin() + 3, "...");
    }
    if (finding.type) steps.push_back(printable(abbreviate(*finding.type, kStepWidth)));
    return fmt::format("Path: {}", fmt::join(steps, " > "));
}

void add_groups(std::vector<std::string>& lines, const Finding& finding) {
    TextTable table{TextTable::kRight, TextTable::kRight, TextTable::kLeft};
    std::size_t shown = 0;
    for (const BlockGroup& group : finding.groups) {
        if (shown == kGroupsShown || group.bytes < finding.bytes / 50) break;
        table.add({size_text(group.bytes), format_count(group.blocks) + " x",
                   printable(abbreviate(group.label, kTypeWidth))});
        shown++;
    }
    // The summary already describes a finding that has only one group.
    if (shown < 2) return;
    std::ranges::move(table.lines(), std::back_inserter(lines));
}

/// For memory built up by many stacks, such as a parsed document, names the call at which the stacks diverge.
std::optional<std::string> common_call_text(const Snapshot& snapshot, const Finding& finding) {
    Stack calls = *finding.stack;
    std::erase_if(calls, [&](FrameId id) { return snapshot.frame(id).inlined; });
    const std::size_t common = finding.common_frames.value_or(0);
    if (common == 0 || common >= calls.size()) return std::nullopt;
    const Frame& outer = snapshot.frame(calls[calls.size() - common]);
    const Frame& inner = snapshot.frame(calls[calls.size() - common - 1]);
    if (function_name(inner) == "main" || function_name(outer) == "start_thread") return std::nullopt;
    return fmt::format("Most samples share this stack as far as {}, where it calls {}.",
                       printable(abbreviate(frame_name(outer), kStepWidth)),
                       printable(abbreviate(frame_name(inner), kStepWidth)));
}

void add_stack(std::vector<std::string>& lines, const Snapshot& snapshot, const Finding& finding) {
    const std::size_t caller = finding.caller.value_or(0);
    const Stack listed = frames_from_caller(snapshot, *finding.stack, caller);
    for (std::size_t index = 0; index < std::min(listed.size(), kFramesOfFinding); index++)
        lines.push_back((index == 0 ? "At:   " : "      ") + frame_text(snapshot.frame(listed[index]), kTypeWidth));
    if (const auto own = own_position(snapshot, *finding.stack, caller)) {
        const auto shown = std::span(listed).first(std::min(listed.size(), kFramesOfFinding));
        if (const FrameId id = (*finding.stack)[*own]; std::ranges::count(shown, id) == 0)
            lines.push_back("      ... " + frame_text(snapshot.frame(id), kTypeWidth));
    }
    if (std::string hint = whereabouts_text(snapshot, *finding.stack, caller, finding.thread); !hint.empty())
        lines.push_back(std::move(hint));
    if (auto call = common_call_text(snapshot, finding)) lines.push_back(std::move(*call));
}

/// Escapes non-ASCII bytes too, since a block may not be text.
std::string quoted_bytes(std::string_view bytes) {
    constexpr std::size_t kPeekWidth = 100;
    const std::string_view contents = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    if (contents.empty()) return "only zeros";
    std::string text;
    for (const char letter : contents) {
        if (text.size() > kPeekWidth) return '"' + text + "\"...";
        const auto byte = static_cast<unsigned char>(letter);
        if (letter == '"' || letter == '\\') text += '\\';
        text += byte >= ' ' && byte <= '~' ? std::string(1, letter)
                : byte == 0                ? "\\0"
                                           : fmt::format("\\x{:02x}", byte);
    }
    return '"' + text + '"';
}

}  // namespace

std::string short_summary(const Snapshot& snapshot, const Finding& finding) {
    return printable(finding.facts ? summary_of(snapshot, finding, kTypeWidth) : finding.summary);
}

std::string_view kind_text(MemoryKind kind) {
    constexpr std::array<std::string_view, 9> kTexts{"lost",           "in use", "free but resident",
                                                     "other mappings", "stacks", "runtime's heap",
                                                     "shared",         "files",  "kernel"};
    return kTexts.at(raw(kind));
}

std::vector<std::string> finding_details(const Snapshot& snapshot, const Finding& finding) {
    std::vector<std::string> lines;
    if (finding.held_by && finding.held_by->size() > 1) lines.push_back(path_line(finding));
    if (finding.stack) add_stack(lines, snapshot, finding);
    add_groups(lines, finding);
    if (finding.confidence)
        lines.push_back(fmt::format("Confidence in this stack: {}.", schema::name_of(*finding.confidence)));
    for (const std::string& evidence : finding.evidence) lines.push_back(printable(evidence));
    for (const std::string& advice : finding.advice) lines.push_back("Try: " + printable(advice));
    return lines;
}

void FindingList::add(const Finding& finding, const std::string& opening) {
    paragraphs_.push_back(
        {Paragraph::Part::Finding, fmt::format("{}.", ++size_), opening + short_summary(snapshot_, finding)});
}

void FindingList::add_remark(std::string text) {
    paragraphs_.push_back({Paragraph::Part::Detail, "", std::move(text)});
}

void FindingList::add_details(const Finding& finding) {
    for (std::string& line : finding_details(snapshot_, finding)) add_remark(std::move(line));
}

void FindingList::add_rest(std::size_t findings, std::optional<Bytes> bytes_left_out) {
    const std::size_t rest = findings - size_;
    if (rest == 0) return;
    add_remark(fmt::format("and {}{}; --top {} lists {}", bytes_left_out ? size_text(*bytes_left_out) + " in " : "",
                           counted(rest, "smaller finding"), std::max(findings, FindingsOptions::kDefaultLimit + 1),
                           rest == 1 ? "it" : "them"));
}

std::string findings_text(const Snapshot& snapshot, const Process& process, const FindingsOptions& options) {
    double total = 0;
    for (const Finding& finding : process.findings) total += static_cast<double>(finding.bytes);
    const bool wants_all = options.limit > FindingsOptions::kDefaultLimit;
    FindingList list(snapshot);
    std::string text;
    const auto print = [&] {
        for (const Paragraph& paragraph : list.take()) text += paragraph_text(paragraph);
    };
    Bytes left_out = 0;
    for (std::size_t index = 0; index < process.findings.size(); index++) {
        const Finding& finding = process.findings[index];
        const auto reaches = [&](double share) {
            return wants_all || finding.growth_bytes_per_second > 0 ||
                   static_cast<double>(finding.bytes) >= share * total;
        };
        if (list.size() == options.limit || (list.size() > 0 && !reaches(share_that_matters(finding.kind)))) {
            left_out += finding.bytes;
            continue;
        }
        list.add(finding);
        if (wants_all || (list.size() <= kFindingsInFull && reaches(kShareToExplain))) list.add_details(finding);
        print();
        if (index >= options.peeks.size()) continue;
        // Wrapping would change the spaces in these.
        for (const std::string& peek : std::set(options.peeks[index].begin(), options.peeks[index].end()))
            text += fmt::format("    Peek: {}\n", quoted_bytes(peek));
    }
    list.add_rest(process.findings.size(), left_out);
    print();
    return text;
}

}  // namespace heaptap
