#include "report/html/html_answers.h"

#include <algorithm>
#include <array>

#include "callers/callers.h"
#include "report/text/census_report.h"
#include "report/text/explain_report.h"
#include "report/text/findings_text.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

struct Answer {
    const Process* process = nullptr;  // the subject, or the process that decided the verdict
    std::optional<GrowthVerdict> verdict;
    std::vector<JointFinding> findings;
    std::vector<Paragraph> paragraphs;  // among them one for each finding, followed by its details
};

Answer explained(const Snapshot& snapshot, const Explanation& explanation) {
    return {explanation.decisive, explanation.verdict, explanation.findings,
            explanation_paragraphs(snapshot, explanation, kAll)};
}

Answer from_census(const Snapshot& snapshot, const Process& process) {
    using enum Paragraph::Part;
    Answer answer{.process = &process};
    for (const auto& finding : process.findings) {
        answer.findings.push_back({.process = &process, .finding = &finding});
        answer.paragraphs.push_back({Finding, "", short_summary(snapshot, finding)});
        for (const std::string& detail : finding_details(snapshot, finding))
            answer.paragraphs.push_back({Detail, "", detail});
    }
    if (!process.resident_by_kind.empty())
        answer.paragraphs.push_back({Fact, process.rss_bytes ? "RSS" : "Memory", resident_text(process)});
    if (process.census) answer.paragraphs.push_back({Fact, "Heap", census_totals_text(*process.census)});
    if (const std::string next = census_next_step(process); !next.empty())
        answer.paragraphs.push_back({Fact, "Next", next});
    return answer;
}

std::vector<Answer> answers_of(const Snapshot& snapshot) {
    if (snapshot.verdict && !snapshot.processes.empty()) return {explained(snapshot, explanation_of(snapshot))};
    std::vector<Answer> answers;
    for (const Process& process : snapshot.processes) {
        if (process.verdict) {
            answers.push_back(explained(snapshot, explanation_of(snapshot, {&process})));
        } else if (has_findings(process)) {
            answers.push_back(from_census(snapshot, process));
        }
    }
    return answers;
}

void write_finding(PageJson& json, const JointFinding& joint) {
    const Finding& finding = *joint.finding;
    json.key("site").number(joint.finding - joint.process->findings.data());
    json.key("kind").string(kind_text(finding.kind));
    json.key("size").string(size_text(finding.bytes));
    json.key("growth").string(joint.growth > 0 ? rate_text(joint.growth) : "");
    json.key("hasStack").boolean(finding.stack && !finding.stack->empty());
    if (finding.held_by && !finding.held_by->empty()) {
        json.key("root");
        json.shared_string(finding.held_by->front());
    }
}

}  // namespace

void write_answers(PageJson& json, const Snapshot& snapshot, const std::vector<const Process*>& ranked) {
    const auto write_position = [&](const Process* process) {
        json.key("process").number(std::ranges::find(ranked, process) - ranked.begin());
    };
    json.objects("answers", answers_of(snapshot), [&](const Answer& answer) {
        write_position(answer.process);
        json.key("isOfAll").boolean(snapshot.verdict.has_value());
        json.key("verdict").string(answer.verdict ? verdict_text(*answer.verdict) : "");
        json.key("reason").string(printable(answer.process->verdict_reason.value_or("")));
        json.objects("paragraphs", answer.paragraphs, [&](const Paragraph& paragraph) {
            constexpr std::array<std::string_view, 5> kParts{"verdict", "finding", "detail", "table", "fact"};
            json.key("part").string(kParts.at(raw(paragraph.part)));
            json.key("label").string(paragraph.label);
            json.key("text").string(paragraph.text);
        });
        json.objects("findings", answer.findings, [&](const JointFinding& joint) {
            write_position(joint.process);
            write_finding(json, joint);
        });
        json.objects("resident", answer.process->resident_by_kind, [&](const MemoryPart& part) {
            json.key("kind").string(kind_text(part.kind));
            json.key("bytes").number(part.bytes);
        });
    });
}

}  // namespace heaptap
