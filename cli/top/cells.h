// Single figures and frames in their colours.
#pragma once

#include <optional>

#include "callers/metric.h"
#include "cli/top/line.h"
#include "cli/top/model.h"

namespace heaptap::top {

/// For what does not apply, such as the heap of a process that is only watched.
Line dash();
/// In the words of the text report. Growth stands out; zero and `unknown` recede.
Line figure(std::optional<double> value, Metric metric, const Caveats& caveats = {});
/// A figure of a whole heap, which is never a 0 that would mislead.
Line figure(const Heap& heap, Metric metric);
/// `shop::add(int)  shop.cpp:18`, where the name gives way to the place.
Line frame_line(const Frame& frame, int width, Style name_style = Style::Plain);
/// `watched`, `sampled`, `stopped`, `OOM-killed`...
std::string_view state_word(const Process& process, bool live);
Style state_style(const Process& process);

}  // namespace heaptap::top
