// Single figures and frames in their colours.
#pragma once

#include <optional>

#include "callers/metric.h"
#include "cli/top/line.h"
#include "cli/top/model.h"

namespace heaptap::top {

/// For what does not apply, such as the heap of a process that is only watched.
Line dash();
/// Worded as in the text report. Growth is highlighted; zero and `unknown` are dimmed.
Line figure(std::optional<double> value, Metric metric, const Caveats& caveats = {});
/// A figure of a whole heap. A misleading 0 is replaced, as in `headline_figure`.
Line figure(const Heap& heap, Metric metric);
/// `shop::add(int) shop.cpp:18`. The name is shortened first, to keep the location.
Line frame_line(const Frame& frame, int width, Style name_style = Style::Plain);
/// `watched`, `sampled`, `stopped`, `OOM-killed`...
std::string_view state_word(const Process& process, bool live);
Style state_style(const Process& process);

}  // namespace heaptap::top
