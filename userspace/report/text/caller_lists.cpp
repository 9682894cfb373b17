#include "report/text/caller_lists.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "callers/frame_names.h"
#include "callers/kernel_frames.h"
#include "report/text/text_table.h"
#include "report/words/remarks.h"
#include "report/words/stripped_hints.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kNameWidth = 72;
constexpr std::size_t kFramesShown = 5;
constexpr std::string_view kIndent = "  ";

constexpr std::array<std::string_view, kMetrics.size()> kHeadings{
    "Top callers by live bytes", "Top callers by bytes allocated", "Top callers at the heap's peak", "Growing callers"};

TextTable caller_table() { return {TextTable::kRight, TextTable::kLeft, TextTable::kRight, TextTable::kLeft}; }

std::string name_text(std::string_view name) { return printable(abbreviate(name, kNameWidth)); }

/// The secondary figures that best explain the caller's headline figure.
std::string other_figures(const Site& sum, Metric metric, const Caveats& caveats) {
    const std::string mark(estimate_mark(caveats));
    const auto size = [&](Metric other) { return figure_text(metric_value(sum, other), other, caveats); };
    const std::string blocks = mark + counted(sum.live_blocks, "block");
    const std::string calls = mark + counted(sum.allocations, "call");
    const std::string allocated = fmt::format("{} allocated in {}", size(Metric::Allocated), calls);
    const std::string live =
        sum.live_blocks == 0 ? "none live" : fmt::format("{} live in {}", size(Metric::Live), blocks);
    switch (metric) {
        case Metric::Live:
            return fmt::format("{}; {}", blocks, allocated);
        case Metric::Allocated:
            return fmt::format("{}; {}", calls, live);
        case Metric::Peak:
            return fmt::format("{}; {}", allocated, live);
        case Metric::Growth:
            return fmt::format("{}{}; {}", mark, hourly_text(sum.growth_bytes_per_second.value_or(0)), live);
    }
    return "";
}

void append(std::vector<std::string>& lines, const std::vector<std::string>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

std::string empty_list_text(const Process& process, Metric metric) {
    if (metric == Metric::Growth) return no_growth_text(process);
    if (!metric_value(*process.heap, metric)) {
        return fmt::format("{}: unknown, as {}.", kHeadings.at(raw(metric)), why_unmeasured(metric));
    }
    std::string text = sentence(none_text(*process.heap, metric));
    text[0] = static_cast<char>(std::toupper(text[0]));
    return text;
}

std::string CallerLists::heap_list(const Process& process, Metric metric, std::size_t limit, std::size_t& stacks) {
    const Heap& heap = *process.heap;
    const std::string_view heading = kHeadings.at(raw(metric));
    if (!metric_value(heap, metric)) return empty_list_text(process, metric) + '\n';
    if (grouped_heap_ != &heap) callers_ = index_.callers(heap);
    grouped_heap_ = &heap;

    const auto value_of = [metric](const Site& site) { return metric_value(site, metric).value_or(0); };
    double total = 0;
    std::size_t count = 0;
    for (const Caller& caller : callers_) {
        total += std::max(value_of(caller.sum), 0.0);
        count += value_of(caller.sum) > 0 ? 1 : 0;
    }
    if (count == 0) return empty_list_text(process, metric) + '\n';

    TextTable table = caller_table();
    double rest = total;
    for (const Caller* caller : top_callers(callers_, metric, limit)) {
        const double value = value_of(caller->sum);
        const Site& largest = largest_site(*caller, metric);
        const bool with_stack = stacks > 0 && shown_.insert(&largest).second;
        std::vector<std::string> details;
        if (with_stack) {
            stacks--;
            details.push_back(other_figures(caller->sum, metric, heap.caveats));
            if (const auto unknown = caller->sum.unknown_fate_bytes; unknown > 0U) {
                details.push_back(fmt::format("a further ~{} of unknown fate", size_text(unknown)));
            }
            append(details, stack_lines(largest, value_of(largest) / value));
        }
        table.add({figure_text(value, metric, heap.caveats), error_text(value, metric_error(caller->sum, metric)),
                   percent_text(value / total), with_stack ? name_text(caller->name) : caller_line(largest)},
                  details);
        rest -= value;
    }
    if (count > limit) {
        table.add({figure_text(rest, metric, heap.caveats), "", percent_text(rest / total),
                   fmt::format("in {}", counted(count - limit, "more caller"))});
    }
    return fmt::format("{}\n{}", heading, table.text(kIndent));
}

std::string CallerLists::page_list(const Pages& pages, std::size_t limit, std::size_t stacks) {
    const std::vector<PageCaller> callers = index_.callers(pages);
    const std::vector<const PageCaller*> ranked = top_callers(callers);
    if (ranked.empty()) return fmt::format("{}\n", page_wording(pages).none);

    const auto total = static_cast<double>(page_bytes(sum_of(pages)));
    TextTable table = caller_table();
    double rest = total;
    for (std::size_t rank = 0; rank < std::min(limit, ranked.size()); rank++) {
        const PageCaller& caller = *ranked[rank];
        const auto value = static_cast<double>(page_bytes(caller.sum));
        const PageSite& largest = largest_site(caller);
        const bool with_stack = rank < stacks;
        table.add({"~" + size_text(value), "", percent_text(value / total),
                   with_stack ? name_text(caller.name) : caller_line(largest)},
                  with_stack ? stack_lines(largest, static_cast<double>(page_bytes(largest)) / value)
                             : std::vector<std::string>());
        rest -= value;
    }
    if (ranked.size() > limit) {
        table.add({"~" + size_text(rest), "", percent_text(rest / total),
                   fmt::format("in {}", counted(ranked.size() - limit, "more caller"))});
    }
    return fmt::format("Top callers by {}\n{}", page_wording(pages).noun, table.text(kIndent));
}

template <typename AnySite>
std::vector<std::string> CallerLists::stack_lines(const AnySite& site, double share_of_caller) {
    const Stack& stack = site.stack;
    std::vector<std::string> lines;
    if (stack.empty()) return lines;
    if (share_of_caller < 1) lines.push_back(fmt::format("{} of it from this stack:", percent_text(share_of_caller)));

    if constexpr (std::is_same_v<AnySite, PageSite>) {
        if (site.use)
            lines.push_back(printable(
                fmt::format("{}, taken in {}", *site.use, fmt::join(kernel_callers(*snapshot_, stack, 4), " < "))));
    }
    const std::size_t first = index_.caller_position(site);
    const Stack listed = frames_from_caller(*snapshot_, stack, first);
    std::size_t end = 0;
    bool reached_main = false;  // frames outside main are the same in every program
    while (end < listed.size() && end < kFramesShown && !reached_main) {
        const Frame& frame = snapshot_->frame(listed[end]);
        lines.push_back(fmt::format("  {} {}", end == 0 ? "at" : "by", frame_text(frame, kNameWidth)));
        reached_main = frame.function == "main" && !is_script(frame);
        end++;
    }
    if (!reached_main && end < listed.size()) {
        lines.push_back(fmt::format("  ... {}", counted(listed.size() - end, "more frame")));
    } else if (!reached_main && site.stack_end != "root" && !site.stack_end.empty()) {
        lines.push_back(fmt::format("  (stack cut short: {})", printable(site.stack_end)));
    }
    if (std::string hint = whereabouts_text(*snapshot_, stack, first, site.thread); !hint.empty())
        lines.push_back(hint);
    const Frame& caller = snapshot_->frame(stack[first]);
    if (is_stripped(caller) && advised_.insert(*caller.module).second) lines.push_back(symbols_advice(caller));
    return lines;
}

template <typename AnySite>
std::string CallerLists::caller_line(const AnySite& site) {
    if (site.stack.empty()) return std::string(kNoStack);
    return frame_text(snapshot_->frame(site.stack[index_.caller_position(site)]), kNameWidth);
}

}  // namespace heaptap
