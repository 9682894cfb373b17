// The text of `explain`, which fits one screen.
#pragma once

#include "report/text/paragraphs.h"
#include "report/text/text_report.h"
#include "report/views/explanation.h"

namespace heaptap {

/// How many findings are listed unless more are asked for.
constexpr std::size_t kFindingsOnScreen = 5;

/// `limit` is as in FindingsOptions.
std::vector<Paragraph> explanation_paragraphs(const Snapshot& snapshot, const Explanation& explanation,
                                              std::size_t limit);
std::string explain_report(const Snapshot& snapshot, const Explanation& explanation, const ReportOptions& options);

/// `growing`, `filling`, `steady` or `undecided`
std::string_view verdict_text(GrowthVerdict verdict);

}  // namespace heaptap
