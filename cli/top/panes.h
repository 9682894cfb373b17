// What is shown of the selected row under a table, and the pages of text that replace it.
#pragma once

#include "cli/top/line.h"
#include "cli/top/model.h"
#include "cli/top/site_tables.h"

namespace heaptap::top {

Lines process_pane(const Model& model, RowKey key, Kind kind, int width, int height);
Lines stack_pane(std::string_view title, const StackView& stack, int width, int height);
Lines frame_pane(const StackView& stack, std::size_t depth, int width);

Lines help_sheet(int width);
/// All the remarks of the text report. `process` may be null.
Lines info_sheet(const Model& model, const Process* process, int width);
/// The report of `explain`. `process` may be null.
Lines explanation_sheet(const Model& model, const Process* process, int width);

}  // namespace heaptap::top
