#include "cli/top/summaries.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/timestamp.h"
#include "base/units.h"
#include "cli/top/cells.h"
#include "cli/top/charts.h"
#include "cli/top/process_table.h"
#include "report/text/overview.h"
#include "report/words/remarks.h"
#include "report/words/rss_change.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

constexpr int kLabelWidth = 8;
constexpr int kGap = 2;
constexpr std::chrono::minutes kRecently{5};

Line named(std::string_view name, const Line& value) { return Line(name, Style::Faint).add(" ").add(value); }
Line strong(std::string_view text) { return Line(text, Style::Strong); }
Line counted_as(std::size_t count, std::string_view word) { return strong(format_count(count)).add(" ").add(word); }

/// The worst value of each figure over some traces.
struct Trust {
    std::size_t heaps = 0;
    bool pages = false;
    bool from_start = true;
    Caveats caveats;
    std::optional<double> coverage;
    std::optional<double> overhead;
    std::optional<double> budget;
    std::uint64_t lost = 0;

    void add(const Process& process, bool with_cost) {
        pages = pages || process.pages;
        lost += process.pages ? process.pages->lost_events : 0;
        if (!process.heap) return;
        const Heap& heap = *process.heap;
        heaps++;
        lost += heap.lost_events;
        from_start = from_start && heap.from_start;
        caveats = {caveats.sampled || heap.caveats.sampled, caveats.windowed || heap.caveats.windowed,
                   caveats.incomplete || heap.caveats.incomplete};
        if (!with_cost) return;
        if (heap.coverage_ratio && (!coverage || heap.coverage_ratio < coverage)) coverage = heap.coverage_ratio;
        if (heap.overhead_ratio >= overhead) {
            overhead = heap.overhead_ratio;
            budget = heap.budget_ratio;
        }
    }
};

Lines heap_trust(const Trust& trust) {
    const auto percent = [](std::optional<double> ratio, Style style) {
        return ratio ? Line(percent_text(*ratio), style) : Line(kUnknown, Style::Faint);
    };
    const bool several = trust.heaps > 1;
    const bool over = trust.budget && trust.overhead > trust.budget;
    Line overhead = percent(trust.overhead, over ? Style::Alarm : Style::Strong);
    if (trust.budget) overhead.add(" of " + percent_text(*trust.budget), Style::Faint);
    const Line kind = trust.caveats.any() ? Line("~ " + caveats_text(trust.caveats), Style::Warning)
                                          : Line(caveats_text(trust.caveats), Style::Good);
    return {kind, named(several ? "least coverage" : "coverage", percent(trust.coverage, Style::Strong)),
            named(several ? "most overhead" : "overhead", overhead)};
}

Lines change_lines(const Process& process, int width) {
    Lines items{strong(change_text(static_cast<double>(process.rss_change->total_bytes))).add(" of RSS:")};
    for (const RssChangePart& part : rss_change_parts(process)) {
        items.push_back(named(part.short_name, Line(part.figure, part.bytes == 0 ? Style::Faint : Style::Plain)));
    }
    return flow(label("Change"), items, width, kGap);
}

/// The process that grows fastest, and how many more do.
Lines growing_lines(const std::vector<const Process*>& ranked, int width) {
    const auto count = std::ranges::count_if(ranked, [](const Process* process) { return grows(*process); });
    if (count == 0 || ranked.size() == 1) return {};
    const Process& first = *ranked.front();
    Lines items{strong(process_title(first))};
    if (const std::optional<double> change = watched_rss_change(first); change > 0.0) {
        items.push_back(named("RSS", Line(change_text(*change), Style::Warning)));
    } else if (rss_grows_steadily(first)) {
        items.push_back(named("RSS", figure(first.rss_growth_bytes_per_second, Metric::Growth)));
    }
    if (first.heap && metric_value(*first.heap, Metric::Growth) > 0.0) {
        items.push_back(named("heap", figure(*first.heap, Metric::Growth)));
    }
    if (count > 1) items.emplace_back(fmt::format("and {} more", count - 1), Style::Faint);
    return flow(label("Growing"), items, width, kGap);
}

Lines heap_lines(const Process& process, int width) {
    const Heap& heap = *process.heap;
    Lines items{Line(none_text(heap, Metric::Live))};
    if (heap.live_bytes > 0 || sees_whole_heap(heap)) {
        items = {strong(figure_text(heap, Metric::Live)).add(is_running(process) ? " live" : " live at the end")};
        if (const std::optional<double> rounding = heap.rounding_bytes; rounding > 0.0) {
            items.push_back(named("rounding", Line(std::string(estimate_mark(heap.caveats)) + change_text(*rounding))));
        }
        items.push_back(named("peak", figure(heap, Metric::Peak)));
        if (is_running(process)) items.push_back(named("trend", figure(heap, Metric::Growth)));
    }
    if (const auto rate = allocation_rate(process); rate > 0.0 && is_running(process)) {
        items.push_back(named("allocating", Line(figure_text(rate, Metric::Allocated, heap.caveats) + "/s")));
    }
    if (heap.unknown_fate_bytes > 0U) {
        items.push_back(named("unknown fate", Line("~" + size_text(heap.unknown_fate_bytes))));
    }
    if (!heap.allocator.empty()) items.emplace_back(heap.allocator, Style::Faint);
    return flow(label("Heap"), items, width, kGap);
}

}  // namespace

Line label(std::string_view text) { return Line(text, Style::Label).pad(kLabelWidth); }

Lines trust_lines(const Model& model, const Process* process, int width) {
    Trust trust;
    if (process != nullptr) {
        trust.add(*process, true);
    } else {
        // Prefer the running traces' overhead, which an ended trace's could otherwise hide.
        const auto is_under_way = [](const Process& each) { return each.heap && each.tracing && is_running(each); };
        const bool any = std::ranges::any_of(model.overview->processes, is_under_way);
        for (const Process& each : model.overview->processes) trust.add(each, !any || is_under_way(each));
    }
    std::uint64_t lost_in_all = 0;
    for (const LostEvents& lost : model.overview->lost_events) lost_in_all += lost.count;
    if (process == nullptr) trust.lost = std::max(trust.lost, lost_in_all);

    Lines items = trust.heaps > 0 ? heap_trust(trust) : Lines{Line("no heap is traced", Style::Faint)};
    if (trust.pages) items.emplace_back("~ sampled page faults", Style::Warning);
    items.push_back(named("lost", Line(counted(trust.lost, "event"), trust.lost > 0 ? Style::Alarm : Style::Plain)));
    if (!trust.from_start) {
        const std::string since = process != nullptr ? format_time(process->heap->traced_since) : "tracing began";
        items.emplace_back("only blocks allocated since " + since, Style::Faint);
    }
    return flow(label("Trace"), items, width, kGap);
}

Lines warning_lines(const std::vector<Warning>& all, int width) {
    Lines lines;
    for (const Warning& warning : all) {
        append(lines, wrap(Line(warning.label + ": ", Style::Alarm), warning.text, Style::Warning, width));
        for (const std::string& detail : warning.details) append(lines, wrap(label(""), detail, Style::Plain, width));
        if (!warning.next_step.empty()) append(lines, wrap(label("Next"), warning.next_step, Style::Plain, width));
    }
    return lines;
}

Lines host_lines(const Model& model, int width) {
    const Snapshot& snapshot = *model.overview;
    std::size_t running = 0;
    std::size_t traced = 0;
    std::size_t ended = 0;
    const Process* notable = nullptr;
    const auto note = [](const Process& process) { return std::pair(process.oom_killed, process.max_rss_bytes); };
    for (const Process& process : snapshot.processes) {
        if (!is_listed(process)) continue;
        (is_running(process) ? running : ended)++;
        traced += has_trace(process) && (!model.live || (process.tracing && is_running(process))) ? 1 : 0;
        const bool recent = !model.live || process.ended > snapshot.time - kRecently;
        if (!is_running(process) && recent && (notable == nullptr || note(process) > note(*notable))) {
            notable = &process;
        }
    }
    Lines items{counted_as(running, "running"), counted_as(traced, "traced"), counted_as(ended, "ended")};
    if (snapshot.dropped_processes > 0) items.push_back(counted_as(snapshot.dropped_processes, "forgotten"));
    Lines lines = flow(label("Tasks"), items, width, kGap);
    std::vector<const Process*> ranked = ranked_processes(snapshot, Metric::Growth);
    append(lines, growing_lines(ranked, width));
    append(lines, warning_lines(warnings(ranked), width));
    std::erase_if(ranked, [](const Process* process) { return !is_running(*process); });
    if (ranked.size() > 1 &&
        std::ranges::any_of(ranked, [](const Process* each) { return each->pss_bytes.has_value(); })) {
        append(lines, wrap(label("Total"), total_text(ranked), Style::Plain, width));
    }
    if (notable == nullptr) return lines;
    Line line = label("Ended").add(process_title(*notable)).add(" ");
    line.add(state_text(*notable), notable->oom_killed ? Style::Alarm : Style::Plain).add("  ");
    line.add(named("max RSS", strong(size_text(notable->max_rss_bytes))));
    if (ended > 1 && !notable->oom_killed)
        line.add(model.live ? "  (largest of 5 min)" : "  (the largest)", Style::Faint);
    lines.push_back(line);
    return lines;
}

Lines process_lines(const Process& process, int width) {
    const Line max = named("max", figure(process.max_rss_bytes, Metric::Live));
    Lines rss = is_running(process)
                    ? Lines{strong(size_text(process.rss_bytes)), max,
                            named("trend", figure(process.rss_growth_bytes_per_second, Metric::Growth))}
                    : Lines{max, Line(state_text(process), process.oom_killed ? Style::Alarm : Style::Strong)};
    if (process.pss_bytes && is_running(process)) rss.push_back(named("PSS", Line(size_text(process.pss_bytes))));
    Lines lines = flow(label("RSS"), rss, width, kGap);
    if (const auto before = predating_text(process)) append(lines, wrap(label("Before"), *before, Style::Plain, width));
    if (process.heap) append(lines, heap_lines(process, width));
    if (process.rss_change && is_running(process)) append(lines, change_lines(process, width));
    return lines;
}

Lines verdict_lines(const Detail& detail, int width) {
    const Process& process = *detail.process;
    const auto is_growing = [](const Caller& caller) { return metric_value(caller.sum, Metric::Growth) > 0.0; };
    if (!process.heap || !is_running(process) || std::ranges::any_of(detail.heap.callers, is_growing)) return {};
    return wrap(label("Growth"), no_growth_text(process), rss_grows(process) ? Style::Warning : Style::Plain, width);
}

Lines note_lines(const Process& process, int width) {
    Lines lines;
    if (!process.heap && process.untraced_reason) {
        lines = wrap(label("Heap"), "not traced: " + *process.untraced_reason, Style::Plain, width);
    }
    for (const std::string& note : process.notes) append(lines, wrap(label("Note"), note, Style::Warning, width));
    return lines;
}

Lines timeline_lines(const Process& process, int width, int height) {
    constexpr int kBetween = 3;
    constexpr int kMinWidth = 30;
    struct Panel {
        std::string_view title;
        ChartValues values;
        Style style;
        std::string_view mark;
        std::string_view unit;
    };
    const std::string_view mark = process.heap ? estimate_mark(process.heap->caveats) : "";
    std::vector<Panel> panels{
        {"RSS", series(process, &TimelinePoint::rss_bytes), Style::Good},
        {"Live heap", series(process, &TimelinePoint::live_bytes), Style::Place, mark},
        {"Allocating", series(process, &TimelinePoint::allocated_bytes_per_second), Style::Rate, mark, "/s"}};
    std::erase_if(panels, [](const Panel& panel) { return !panel.values.highest; });
    panels.resize(std::min<std::size_t>(panels.size(), std::max(width / (kMinWidth + kBetween), 0)));
    if (panels.empty() || height < 3) return {};
    if (!panels.back().unit.empty()) panels.back().values.lowest = 0;  // or a steady rate would look wild

    const int each = (width + kBetween) / static_cast<int>(panels.size()) - kBetween;
    const double span = process.timeline->interval_seconds * static_cast<double>(process.timeline->points.size());
    Lines lines(height);
    int start = 0;
    for (const Panel& panel : panels) {
        const std::string range = fmt::format("{0}{1} to {0}{2}{3}", panel.mark, size_text(panel.values.lowest),
                                              size_text(panel.values.highest), panel.unit);
        Lines drawn{spread(Line(panel.title, Style::Label), Line(range, Style::Faint), each)};
        append(drawn, chart(panel.values, each, height - 2, panel.style));
        drawn.push_back(spread(Line("-" + format_duration(from_seconds(span)), Style::Faint),
                               Line(is_running(process) ? "now" : "end", Style::Faint), each));
        for (int row = 0; row < height; row++) lines[row].pad(start).add(drawn[row]);
        start += each + kBetween;
    }
    return lines;
}

}  // namespace heaptap::top
