#include "report/text/diff_report.h"

#include <fmt/core.h>

#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "callers/frame_names.h"
#include "report/text/diff_growth.h"
#include "report/text/diff_remarks.h"
#include "report/text/text_table.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kChangedNameWidth = 60;

std::string_view row_noun(const Diff& diff) {
    if (diff.metric == DiffMetric::Used) return "group";
    if (diff.metric == DiffMetric::Growth) return "finding";
    return diff.metric == DiffMetric::MaxRss ? "program" : "caller";
}

const char* row_title(DiffMetric metric) {
    if (metric == DiffMetric::Used) return "BLOCKS, AND THEIR ROOT";
    if (metric == DiffMetric::Growth) return "FINDING";
    return metric == DiffMetric::MaxRss ? "PROGRAM" : "CALLER";
}

/// The change, its error, and the old and new figures.
std::vector<std::string> change_cells(const FigureChange& change, const Diff& diff) {
    const Caveats& before = diff.sides[0].caveats;
    const Caveats& after = diff.sides[1].caveats;
    return {std::string(estimate_mark(before.any() ? before : after)) + diff_rise_text(change.rise(), diff.metric),
            error_text(static_cast<double>(change.rise()), change.error),
            diff_figure_text(change.before, diff.metric, before), diff_figure_text(change.after, diff.metric, after)};
}

std::string change_table(const Diff& diff, std::size_t limit) {
    // The largest changes are at the two ends, so what is left out lies in between.
    std::size_t first_hidden = 0;
    std::size_t end_hidden = diff.rows.size();
    for (std::size_t shown = 0; shown < limit && first_hidden < end_hidden; shown++) {
        const bool rise_is_larger = diff.rows[first_hidden].change.rise() >= -diff.rows[end_hidden - 1].change.rise();
        rise_is_larger ? first_hidden++ : end_hidden--;
    }

    TextTable table{TextTable::kRight, TextTable::kLeft, TextTable::kRight, TextTable::kRight, TextTable::kLeft};
    table.add({"CHANGE", "", "OLD", "NEW", row_title(diff.metric)});
    const auto add_row = [&](const FigureChange& change, std::string label) {
        std::vector<std::string> cells = change_cells(change, diff);
        cells.push_back(std::move(label));
        table.add(std::move(cells));
    };
    FigureChange hidden;
    for (std::size_t index = 0; index < diff.rows.size(); index++) {
        const DiffRow& row = diff.rows[index];
        if (index < first_hidden || index >= end_hidden) {
            add_row(row.change,
                    printable(abbreviate(row.name, kChangedNameWidth) + (row.place.empty() ? "" : "  " + row.place)));
        } else {
            hidden.before += row.change.before;
            hidden.after += row.change.after;
        }
    }
    if (first_hidden < end_hidden)
        add_row(hidden, "in " + counted(end_hidden - first_hidden, fmt::format("more {}", row_noun(diff))));
    return table.text("  ");
}

std::string why_exceeded(const Diff& diff, const DiffLimit& limit) {
    const std::string allowed = format_count(limit.allowed_rise(diff.total));
    return fmt::format("the {} rose by {}{}, which is over the limit of {}", diff_metric_title(diff.metric),
                       format_count(diff.total.rise()), diff.metric == DiffMetric::Allocations ? "" : " bytes",
                       limit.percent ? fmt::format("{:g}% ({})", *limit.percent, allowed) : allowed);
}

GateVerdict judge_total(const Diff& diff, const DiffLimit& limit, bool allow_incomplete) {
    const std::uint64_t allowed = limit.allowed_rise(diff.total);
    if (std::cmp_greater(diff.total.rise(), allowed))
        return {GateVerdict::Result::Exceeded, allowed, why_exceeded(diff, limit)};

    std::vector<std::string> doubts = why_left_out(diff);
    if (doubts.empty()) doubts = why_incomplete(diff);
    if (doubts.empty() || allow_incomplete) return {GateVerdict::Result::Passed, allowed};
    return {GateVerdict::Result::Undecided, allowed,
            fmt::format("cannot tell whether the limit holds: {}; pick other programs with --comm, {}or judge what was "
                        "seen with --allow-incomplete",
                        doubts.front(), diff.metric == DiffMetric::MaxRss ? "" : "use --metric maxrss, ")};
}

std::string totals_text(const Diff& diff, std::size_t limit) {
    const std::vector<std::string> total = change_cells(diff.total, diff);
    std::string text = fmt::format("{} {}{}{}, from {} to {}\n\n", diff_metric_title(diff.metric), total[0],
                                   total[1].empty() ? "" : " ", total[1], total[2], total[3]);
    text[0] = static_cast<char>(std::toupper(text[0]));
    return text + (diff.rows.empty() ? fmt::format("No {} changed.\n", row_noun(diff)) : change_table(diff, limit));
}

}  // namespace

void check_comparable(const Diff& diff) {
    if (diff.comparable()) return;
    const std::string_view lacking = diff.sides[diff.sides[0].compared.empty() ? 0 : 1].name;
    if (diff.metric == DiffMetric::Growth || (diff.growth && !diff.is_metric_given && !diff.growth->both_watched())) {
        const bool has_old = diff.growth && diff.growth->sides[0].verdict;
        throw Error(
            "nothing to compare: the {} snapshot has no verdict on that program; save one with `heaptap explain -o "
            "FILE`",
            has_old ? "new" : "old");
    }
    const std::vector<std::string> reasons = why_left_out(diff);
    const bool is_rss = diff.metric == DiffMetric::MaxRss;
    const char* const heap = diff.metric == DiffMetric::Used ? "census" : "traced heap";
    throw Error("nothing to compare: {}{}",
                reasons.empty() ? fmt::format("the {} snapshot holds no {}", lacking, is_rss ? "process" : heap)
                                : reasons.front(),
                is_rss ? "" : "; --metric maxrss needs no heap");
}

GateVerdict judge_diff(const Diff& diff, const DiffLimit& limit, bool allow_incomplete) {
    const bool is_rate = diff.growth && diff.metric == DiffMetric::Growth;
    const GateVerdict verdict =
        is_rate ? judge_growth(*diff.growth, limit, allow_incomplete) : judge_total(diff, limit, allow_incomplete);
    const bool stands = verdict.result == GateVerdict::Result::Exceeded || !diff.growth ||
                        (is_rate ? diff.is_metric_given : diff.growth->is_one_watch);
    return stands ? verdict : object_to_passing(*diff.growth, verdict.allowed_rise).value_or(verdict);
}

std::string diff_report(const Diff& diff, std::size_t limit) {
    std::string text = diff.growth ? growth_headline(*diff.growth) : "";
    if (diff.metric != DiffMetric::Growth) {
        text += (text.empty() ? "" : "\n") + totals_text(diff, limit);
    } else if (!diff.rows.empty()) {
        text += '\n' + change_table(diff, limit);
    }

    const std::vector<std::string> remarks = diff_remarks(diff);
    if (!remarks.empty()) text += '\n';
    for (const std::string& remark : remarks) text += remark + '\n';
    return text;
}

}  // namespace heaptap
