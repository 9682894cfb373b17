// The text of `explain`, which fits one screen.
#pragma once

#include "report/text/text_report.h"
#include "report/views/explanation.h"

namespace heaptap {

/// A paragraph for a view to wrap. All of it is safe to print.
struct Paragraph {
    enum class Part : std::uint8_t { Verdict, Finding, Detail, Table, Fact };
    Part part = Part::Fact;
    std::string label;  // the number of a finding, or a word such as `Limit`
    std::string text;
};

/// `limit` is as in FindingsOptions.
std::vector<Paragraph> explanation_paragraphs(const Snapshot& snapshot, const Explanation& explanation,
                                              std::size_t limit);
std::string explain_report(const Snapshot& snapshot, const Explanation& explanation, const ReportOptions& options);

/// `growing`, `filling`, `steady` or `undecided`
std::string_view verdict_text(GrowthVerdict verdict);

}  // namespace heaptap
