// The lines of figures above the tables.
#pragma once

#include "cli/top/line.h"
#include "cli/top/model.h"
#include "report/words/warnings.h"

namespace heaptap::top {

/// `Label   `, of the one width that all summaries share.
Line label(std::string_view text);

/// Estimates, coverage, overhead and losses: of `process`, or if that is null the worst over all processes.
Lines trust_lines(const Model& model, const Process* process, int width);
Lines warning_lines(const std::vector<Warning>& all, int width);
/// How many processes there are, which grow, what cannot be seen, and the most notable of those that have just ended.
Lines host_lines(const Model& model, int width);
/// RSS, heap, and the parts of the change in RSS.
Lines process_lines(const Process& process, int width);
/// If no caller is growing: whether that is known, or why not.
Lines verdict_lines(const Detail& detail, int width);
/// Why there is no heap, and the tracer's notes.
Lines note_lines(const Process& process, int width);
/// RSS, live heap and allocation rate over time, side by side. Nothing if there is no timeline.
Lines timeline_lines(const Process& process, int width, int height);

}  // namespace heaptap::top
