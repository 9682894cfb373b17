#include <fmt/core.h>

#include "analysis/frame_names.h"
#include "base/text.h"
#include "report/diff.h"
#include "report/text_table.h"
#include "report/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kChangedNameWidth = 60;
constexpr std::size_t kMostRemarks = 12;

/// The change, its error, and the old and new figures.
std::vector<std::string> cells(const LiveChange& live, const Diff& diff) {
    const auto rise = static_cast<double>(live.rise());
    const std::string mark(estimate_mark(diff.caveats_before.any() ? diff.caveats_before : diff.caveats_after));
    return {mark + change_text(rise), error_text(rise, live.error),
            figure_text(live.before, Metric::Live, diff.caveats_before),
            figure_text(live.after, Metric::Live, diff.caveats_after)};
}

std::string caller_table(const Diff& diff, std::size_t limit) {
    // The largest changes are at the two ends, so what is left out lies in between.
    std::size_t first_hidden = 0;
    std::size_t end_hidden = diff.callers.size();
    for (std::size_t shown = 0; shown < limit && first_hidden < end_hidden; shown++) {
        const bool rise_is_larger = diff.callers[first_hidden].live.rise() >= -diff.callers[end_hidden - 1].live.rise();
        rise_is_larger ? first_hidden++ : end_hidden--;
    }

    TextTable table{TextTable::kRight, TextTable::kLeft, TextTable::kRight, TextTable::kRight, TextTable::kLeft};
    table.add({"CHANGE", "", "OLD", "NEW", "CALLER"});
    const auto add_row = [&](const LiveChange& live, std::string label) {
        std::vector<std::string> row = cells(live, diff);
        row.push_back(std::move(label));
        table.add(std::move(row));
    };
    LiveChange hidden;
    for (std::size_t index = 0; index < diff.callers.size(); index++) {
        const CallerChange& caller = diff.callers[index];
        if (index < first_hidden || index >= end_hidden) {
            add_row(caller.live,
                    printable(fmt::format("{}  {}", abbreviate(caller.name, kChangedNameWidth), caller.place)));
        } else {
            hidden.before += caller.live.before;
            hidden.after += caller.live.after;
        }
    }
    if (first_hidden < end_hidden)
        add_row(hidden, fmt::format("in {}", counted(end_hidden - first_hidden, "more caller")));
    return table.text("  ");
}

}  // namespace

std::string diff_report(const Diff& diff, std::size_t limit) {
    const std::vector<std::string> total = cells(diff.total, diff);
    std::string text = fmt::format("Live heap {}{}{}, from {} to {}\n\n", total[0], total[1].empty() ? "" : " ",
                                   total[1], total[2], total[3]);
    text += diff.callers.empty() ? "No caller changed.\n" : caller_table(diff, limit);

    std::vector<std::string> remarks;
    for (const std::string& reason : diff.left_out)
        remarks.push_back(fmt::format("Left out of both sides: {}.", reason));
    remarks.insert(remarks.end(), diff.remarks.begin(), diff.remarks.end());
    if (!remarks.empty()) text += '\n';
    for (std::size_t index = 0; index < std::min(remarks.size(), kMostRemarks); index++) text += remarks[index] + '\n';
    if (remarks.size() > kMostRemarks) {
        text += fmt::format("... and {}; `heaptap report` shows them.\n",
                            counted(remarks.size() - kMostRemarks, "more remark"));
    }
    return text;
}

}  // namespace heaptap
