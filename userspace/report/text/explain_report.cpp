#include "report/text/explain_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "report/text/account_text.h"
#include "report/text/explain_facts.h"
#include "report/text/findings_text.h"
#include "report/text/text_table.h"
#include "report/words/wording.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

using Section = Paragraph::Part;

constexpr std::size_t kExplainedInFull = 2;
constexpr std::size_t kCarriersListed = 4;
constexpr std::size_t kCarrierCommandWidth = 50;
constexpr double kShareForEvidence = 0.2;  // of the growth or, if nothing grows, of the bytes
constexpr double kShareForLine = 0.05;

std::string subject_text(const Explanation& explanation) {
    const Process& process = *explanation.decisive;
    if (const std::size_t count = explanation.examined.size() + explanation.like_workers.size(); count > 1) {
        const auto is_namesake = [&](const Process* other) { return other->comm == process.comm; };
        return fmt::format("{}{} ({})", printable(process.comm),
                           std::ranges::all_of(explanation.examined, is_namesake) ? "" : " and others",
                           counted(count, "process"));
    }
    return process_title(explanation.examined.empty() ? process : *explanation.examined.front());
}

/// Says "at least" if unexamined or undecided processes may add to the rate, and gives no hourly rate if it is slowing.
std::string pace_text(const Explanation& explanation) {
    const Process& process = *explanation.decisive;
    const double rate = explanation.unbounded_growth;
    const auto is_open = [](const Process* other) {
        return other->verdict == GrowthVerdict::Undecided && growth_of_findings(*other) == 0;
    };
    const auto grows_unseen = [&](const Process* other) {
        return other->rss_growth_bytes_per_second > 0.0 && std::ranges::count(explanation.like_workers, other) == 0;
    };
    const bool is_partial =
        std::ranges::any_of(explanation.examined, is_open) || std::ranges::any_of(explanation.unexamined, grows_unseen);
    const std::string least = is_partial ? "at least " : "";
    const std::string length = rough_time_text(process.watched_seconds.value_or(0));
    if (process.slowing == true)
        return fmt::format("{}{} at the end of {}, and slowing", least, rate_text(rate), length);
    return fmt::format("{}{} over {}, which is {}", least, rate_text(rate), length, hourly_text(rate));
}

std::string ceiling_text(const Finding& finding) {
    const Bytes ceiling = finding.ceiling_bytes.value_or(0);
    const auto left = static_cast<double>(ceiling - std::min(ceiling, finding.bytes));
    return fmt::format("up to a ceiling of {}, which it reaches in about {} at this rate", size_text(ceiling),
                       rough_time_text(left / std::max(finding.growth_bytes_per_second.value_or(0), 1.0)));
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
    if (explanation.verdict == GrowthVerdict::Growing)
        return fmt::format("{} {} growing: {}.{}", subject, verb, pace_text(explanation), ending);
    if (explanation.verdict == GrowthVerdict::Filling && !explanation.findings.empty()) {
        return fmt::format("{} {} filling: {} over {}, {}. {}{}", subject, verb, rate_text(explanation.growth),
                           rough_time_text(process.watched_seconds.value_or(0)),
                           ceiling_text(*explanation.findings.front().finding), reason, ending);
    }
    if (explanation.verdict == GrowthVerdict::Steady)
        return fmt::format("{} {} steady. {}{}", subject, verb, reason, ending);
    // Give the RSS trend only without findings; with them, the reason says more.
    const double trend = process.findings.empty() ? process.rss_growth_bytes_per_second.value_or(0) : 0;
    return fmt::format("{}: undecided. {}{}{}{}", subject, is_subject ? "" : process_title(process) + ": ", reason,
                       trend > 0 ? fmt::format(" Its RSS rises by {}/s.", size_text(trend)) : "", ending);
}

std::string other_processes_text(const JointFinding& joint) {
    const bool adds_up = joint.growth > joint.finding->growth_bytes_per_second.value_or(0);
    return fmt::format("Also in {}{}.", counted(joint.processes - 1, "other process"),
                       adds_up ? fmt::format("; together they gain {}/s", size_text(joint.growth)) : "");
}

void add_findings(std::vector<Paragraph>& paragraphs, const Snapshot& snapshot, const Explanation& explanation,
                  std::size_t limit) {
    const bool wants_all = limit > FindingsOptions::kDefaultLimit;
    if (limit == FindingsOptions::kDefaultLimit) limit = kFindingsOnScreen;
    double bytes = 0;
    for (const JointFinding& joint : explanation.findings) bytes += static_cast<double>(joint.finding->bytes);
    FindingList list(snapshot);
    for (const JointFinding& joint : explanation.findings) {
        const Finding& finding = *joint.finding;
        const double size_share = static_cast<double>(finding.bytes) / bytes;
        const bool is_library = finding.kind == MemoryKind::Files && size_share < 0.5;
        const bool matters = list.size() == 0 || joint.growth > 0 || (size_share >= kShareForLine && !is_library);
        if (list.size() == limit || !(matters || wants_all)) continue;
        list.add(finding, explanation.examined.size() > 1 ? fmt::format("pid {}: ", raw(joint.process->pid)) : "");
        const bool is_first = list.size() == 1;
        if (joint.processes > 1) list.add_remark(other_processes_text(joint));
        if (finding.ceiling_bytes && (!is_first || explanation.verdict != GrowthVerdict::Filling))
            list.add_remark(fmt::format("It is filling, {}.", ceiling_text(finding)));
        const double share = explanation.growth > 0 ? joint.growth / explanation.growth : size_share;
        const bool is_minor = list.size() > kExplainedInFull || share < kShareForEvidence;
        if (wants_all || is_first || !is_minor) list.add_details(finding);
    }
    list.add_rest(explanation.findings.size());
    std::ranges::move(list.take(), std::back_inserter(paragraphs));
}

/// Adds the table of growth by process.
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
    for (std::string& line : table.lines()) paragraphs.push_back({Section::Table, "", std::move(line)});
    if (rows == examined.size()) return;
    const auto growing = std::ranges::count(examined.subspan(rows), GrowthVerdict::Growing, &Process::verdict);
    paragraphs.push_back(
        {Section::Table, "", fmt::format("and {} more, of which {} growing", examined.size() - rows, growing)});
}

}  // namespace

std::string_view verdict_text(GrowthVerdict verdict) { return schema::name_of(verdict); }

std::vector<Paragraph> explanation_paragraphs(const Snapshot& snapshot, const Explanation& explanation,
                                              std::size_t limit) {
    if (explanation.decisive == nullptr) return {{Section::Verdict, "", "No process was examined."}};
    std::vector<Paragraph> paragraphs{{Section::Verdict, "", verdict_paragraph(explanation)}};
    add_findings(paragraphs, snapshot, explanation, limit);
    if (explanation.examined.size() > 1) add_carriers(paragraphs, explanation);
    std::ranges::move(explanation_facts(snapshot, explanation), std::back_inserter(paragraphs));
    const std::string next_step = "Try: " + paragraphs.back().text;
    std::erase_if(paragraphs, [&](const Paragraph& paragraph) { return paragraph.text == next_step; });
    return paragraphs;
}

std::string explain_report(const Snapshot& snapshot, const Explanation& explanation, const ReportOptions& options) {
    std::string text = host_report(snapshot);
    Section section = Section::Verdict;
    for (const Paragraph& paragraph : explanation_paragraphs(snapshot, explanation, options.callers)) {
        if (paragraph.part != Section::Detail && std::exchange(section, paragraph.part) != paragraph.part) text += '\n';
        text += paragraph_text(paragraph);
    }
    return text;
}

}  // namespace heaptap
