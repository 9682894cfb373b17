#include "cli/top/cells.h"

#include <algorithm>

#include "callers/frame_names.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

Style figure_style(std::optional<double> value, Metric metric) {
    if (metric == Metric::Growth && value >= kMinGrowth) return Style::Warning;
    return value.value_or(0) == 0 ? Style::Faint : Style::Plain;
}

}  // namespace

Line dash() { return Line("-", Style::Faint); }

Line figure(std::optional<double> value, Metric metric, const Caveats& caveats) {
    return Line(figure_text(value, metric, caveats), figure_style(value, metric));
}

Line figure(const Heap& heap, Metric metric) {
    return Line(headline_figure(heap, metric), figure_style(metric_value(heap, metric), metric));
}

Line frame_line(const Frame& frame, int width, Style name_style) {
    constexpr int kMinName = 16;
    const std::string name = frame_name(frame);
    const std::string where = frame_place(frame);
    const Line place(where == name ? "" : where, frame.line ? Style::Place : Style::Faint);
    const int room = std::max(width - place.width() - 2, kMinName);
    Line line(abbreviate(name, room), name_style);
    return line.cut(room).add(place.width() > 0 ? "  " : "").add(place);
}

std::string_view state_word(const Process& process, bool live) {
    if (process.oom_killed) return "OOM-killed";
    if (process.state == ProcessState::Execed) return "execed";
    if (process.state == ProcessState::Exited) return process.exit_signal > 0 ? "killed" : "exited";
    if (!has_trace(process)) return process.tracing ? "no heap" : "watched";
    if (live && !process.tracing) return "stopped";
    if (!process.heap) return process.pages->of_kernel ? "kernel" : "pages";
    const Caveats& caveats = process.heap->caveats;
    if (caveats.incomplete) return "incomplete";
    if (caveats.windowed) return "windowed";
    return caveats.sampled ? "sampled" : "exact";
}

Style state_style(const Process& process) {
    if (process.oom_killed || (process.heap && process.heap->caveats.incomplete)) return Style::Alarm;
    return is_running(process) && has_trace(process) ? Style::Good : Style::Faint;
}

}  // namespace heaptap::top
