#include "report/explain_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "report/account_text.h"
#include "report/explain_facts.h"
#include "report/findings_text.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

using Part = Paragraph::Part;

constexpr std::size_t kFindingsOnScreen = 5;
constexpr std::size_t kExplainedInFull = 2;
constexpr std::size_t kCarriersListed = 4;
constexpr std::size_t kCarrierCommandWidth = 50;
constexpr double kShareForEvidence = 0.2;  // of the growth, or where nothing grows, of the bytes
constexpr double kShareForLine = 0.05;

std::string subject_text(const Explanation& explanation) {
    const Process& process = *explanation.decisive;
    if (explanation.examined.size() > 1) {
        const auto is_namesake = [&](const Process* other) { return other->comm == process.comm; };
        return fmt::format("{}{} ({})", printable(process.comm),
                           std::ranges::all_of(explanation.examined, is_namesake) ? "" : " and others",
                           counted(explanation.examined.size(), "process"));
    }
    return process_title(explanation.examined.empty() ? process : *explanation.examined.front());
}

std::string verdict_paragraph(const Explanation& explanation) {
    const Process& process = *explanation.decisive;
    const std::string subject = subject_text(explanation);
    const bool has_ended = process.state != ProcessState::Running;
    const bool is_subject = explanation.examined.empty() || explanation.examined == std::vector{&process};
    const std::string ending =
        has_ended ? fmt::format(" {} has ended: {}.", is_subject ? "It" : process_title(process), state_text(process))
                  : "";
    const char* verb = has_ended && is_subject ? "was" : "is";
    const std::string reason = printable(process.verdict_reason.value_or("It was not examined."));
    if (explanation.verdict == GrowthVerdict::Growing) {
        return fmt::format("{} {} growing: {} over {}, which is {}.{}", subject, verb, rate_text(explanation.growth),
                           rough_time_text(process.watched_seconds.value_or(0)), hourly_text(explanation.growth),
                           ending);
    }
    if (explanation.verdict == GrowthVerdict::Steady)
        return fmt::format("{} {} steady. {}{}", subject, verb, reason, ending);
    const double trend = process.rss_growth_bytes_per_second.value_or(0);
    return fmt::format(
        "{}: undecided. {}{}{}{}", subject, is_subject ? "" : process_title(process) + ": ", reason,
        trend > 0 && explanation.growth == 0 ? fmt::format(" Its RSS rises by {}/s.", size_text(trend)) : "", ending);
}

void add_findings(std::vector<Paragraph>& paragraphs, const Snapshot& snapshot, const Explanation& explanation,
                  std::size_t limit) {
    const bool wants_all = limit > FindingsOptions::kDefaultLimit;
    if (limit == FindingsOptions::kDefaultLimit) limit = kFindingsOnScreen;
    double bytes = 0;
    for (const JointFinding& joint : explanation.findings) bytes += static_cast<double>(joint.finding->bytes);
    std::size_t shown = 0;
    for (const JointFinding& joint : explanation.findings) {
        const Finding& finding = *joint.finding;
        const double size_share = static_cast<double>(finding.bytes) / bytes;
        const bool is_library = finding.kind == MemoryKind::Files && size_share < 0.5;
        const bool matters = shown == 0 || joint.growth > 0 || (size_share >= kShareForLine && !is_library);
        if (shown == limit || !(matters || wants_all)) continue;
        const std::string whose =
            explanation.examined.size() > 1 ? fmt::format("pid {}: ", raw(joint.process->pid)) : "";
        paragraphs.push_back({Part::Finding, fmt::format("{}.", ++shown), whose + short_summary(finding)});
        const double share = explanation.growth > 0 ? joint.growth / explanation.growth : size_share;
        if (joint.processes > 1) {
            const bool adds_up = joint.growth > finding.growth_bytes_per_second.value_or(0);
            paragraphs.push_back(
                {Part::Detail, "",
                 fmt::format("Also in {}{}.", counted(joint.processes - 1, "other process"),
                             adds_up ? fmt::format("; together they gain {}/s", size_text(joint.growth)) : "")});
        }
        if (!wants_all && shown > 1 && (shown > kExplainedInFull || share < kShareForEvidence)) continue;
        for (std::string& detail : finding_details(snapshot, finding))
            paragraphs.push_back({Part::Detail, "", std::move(detail)});
    }
    if (const std::size_t rest = explanation.findings.size() - shown) {
        paragraphs.push_back({Part::Detail, "",
                              fmt::format("and {}; --top {} lists {}", counted(rest, "smaller finding"),
                                          std::max(explanation.findings.size(), FindingsOptions::kDefaultLimit + 1),
                                          rest == 1 ? "it" : "them")});
    }
}

/// Which processes carry the growth.
void add_carriers(std::vector<Paragraph>& paragraphs, const Explanation& explanation) {
    using enum TextTable::Align;
    TextTable table{kRight, kLeft, kRight, kRight, kRight, kLeft};
    table.add({"PID", "VERDICT", "GROWTH", "RSS", "PSS", "COMMAND"});
    const std::span examined(explanation.examined);
    const std::size_t rows = examined.size() <= kCarriersListed + 1 ? examined.size() : kCarriersListed;
    for (const Process* process : examined.first(rows)) {
        const double growth = growth_of_findings(*process);
        const bool runs = process->state == ProcessState::Running;
        table.add({std::to_string(raw(process->pid)), std::string(verdict_text(*process->verdict)),
                   growth > 0 ? rate_text(growth) : "-", runs ? size_text(process->rss_bytes) : "ended",
                   runs ? size_text(process->pss_bytes) : "-", command_text(*process, kCarrierCommandWidth)});
    }
    const std::string text = table.text("");
    for (std::size_t start = 0; start < text.size(); start = text.find('\n', start) + 1)
        paragraphs.push_back({Part::Table, "", text.substr(start, text.find('\n', start) - start)});
    if (rows == examined.size()) return;
    const auto growing = std::ranges::count(examined.subspan(rows), GrowthVerdict::Growing, &Process::verdict);
    paragraphs.push_back(
        {Part::Table, "", fmt::format("and {} more, of which {} growing", examined.size() - rows, growing)});
}

}  // namespace

std::string_view verdict_text(GrowthVerdict verdict) { return schema::name_of(verdict); }

std::vector<Paragraph> explanation_paragraphs(const Snapshot& snapshot, const Explanation& explanation,
                                              std::size_t limit) {
    if (explanation.decisive == nullptr) return {{Part::Verdict, "", "No process was examined."}};
    std::vector<Paragraph> paragraphs{{Part::Verdict, "", verdict_paragraph(explanation)}};
    add_findings(paragraphs, snapshot, explanation, limit);
    if (explanation.examined.size() > 1) add_carriers(paragraphs, explanation);
    std::ranges::move(explanation_facts(snapshot, explanation), std::back_inserter(paragraphs));
    return paragraphs;
}

std::string explain_report(const Snapshot& snapshot, const Explanation& explanation, const ReportOptions& options) {
    constexpr std::array<std::size_t, 5> kIndents{0, 4, 4, 0, 7};
    std::string text = host_report(snapshot);
    Part section = Part::Verdict;
    for (const auto& [part, label, words] : explanation_paragraphs(snapshot, explanation, options.callers)) {
        if (part != Part::Detail && std::exchange(section, part) != part) text += '\n';
        const std::size_t indent = kIndents.at(raw(part));
        std::string opening = part == Part::Finding ? fmt::format("{:>3}", label) : label;
        for (const std::string& line : wrapped(words, indent))
            text += fmt::format("{:<{}}{}\n", std::exchange(opening, ""), indent, line);
    }
    return text;
}

}  // namespace heaptap
