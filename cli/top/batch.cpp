#include "cli/top/batch.h"

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "base/error.h"
#include "base/timestamp.h"
#include "base/wakeup.h"
#include "cli/top/process_table.h"
#include "cli/top/summaries.h"
#include "report/text/caller_lists.h"
#include "report/text/overview.h"
#include "report/words/remarks.h"
#include "report/words/wording.h"

namespace heaptap::top {
namespace {

constexpr int kWidth = 160;
constexpr std::size_t kProcessesWithCallers = 10;

/// Goes through Line, which escapes the text for the locale.
void add_text(Lines& lines, std::string_view text) {
    while (!text.empty()) {
        const std::size_t length = std::min(text.find('\n'), text.size());
        lines.emplace_back(text.substr(0, length));
        text.remove_prefix(std::min(length + 1, text.size()));
    }
}

/// The sections on single processes, none of which repeats a remark of an earlier one.
class CallerSections {
  public:
    CallerSections(const Snapshot& snapshot, const ReportOptions& options)
        : snapshot_(snapshot), lists_(snapshot, options.skip_frames), limit_(options.callers) {}

    void add(Lines& lines, const Process& process) {
        lines.emplace_back();
        lines.emplace_back(fmt::format("{}, {}", process_title(process), state_text(process)));
        append(lines, process_lines(process, kWidth));
        const Remarks which = told_.empty() ? Remarks::All : Remarks::Particular;
        for (const std::string& remark : process_remarks(snapshot_, process, which)) {
            if (told_.insert(remark).second || !process.heap) append(lines, wrap(label("Note"), remark, {}, kWidth));
        }
        if (process.heap) {
            std::size_t stacks = 0;
            add_text(lines,
                     lists_.heap_list(process, is_running(process) ? Metric::Growth : Metric::Peak, limit_, stacks));
            if (process.heap->live_bytes > 0) add_text(lines, lists_.heap_list(process, Metric::Live, limit_, stacks));
        }
        if (process.pages) add_text(lines, lists_.page_list(*process.pages, limit_, kAll));
    }

  private:
    const Snapshot& snapshot_;
    CallerLists lists_;
    std::size_t limit_;
    std::set<std::string> told_;
};

/// Returns false if the reader is gone, or if a signal arrives while the output is blocked.
bool print(std::string_view text, const Signals& signals) {
    while (!text.empty()) {
        std::array<pollfd, 2> waits{{{.fd = STDOUT_FILENO, .events = POLLOUT}, {.fd = signals.fd(), .events = POLLIN}}};
        if (poll(waits.data(), waits.size(), -1) < 0) continue;
        if (waits[0].revents == 0) return false;
        const ssize_t written = write(STDOUT_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
        if (written >= 0) {
            text.remove_prefix(written);
        } else if (errno == EPIPE) {
            return false;
        } else if (errno != EAGAIN && errno != EINTR) {
            throw Error("cannot write to standard output: {}", errno_text());
        }
    }
    return true;
}

}  // namespace

std::string batch_text(const Model& model, const ReportOptions& options) {
    const Snapshot& snapshot = *model.overview;
    Lines lines{Line(fmt::format("heaptap top  {}  {}", model.origin, format_time(snapshot.time)))};
    append(lines, trust_lines(model, nullptr, kWidth));
    append(lines, host_lines(model, kWidth));
    for (const std::string& remark : snapshot_remarks(snapshot)) append(lines, wrap(label("Note"), remark, {}, kWidth));
    lines.emplace_back();

    // Batch output has no sparklines.
    Table table = process_table(model, false, "");
    std::erase_if(table.columns, [](const Column& column) { return column.title == "TREND"; });
    append(lines, table_lines(table, {}, Ranking(table, {}).window(0, table.rows), kWidth));
    if (table.rows == 0) lines.emplace_back(table.if_empty);

    std::vector<const Process*> traced = ranked_processes(snapshot, Metric::Live);
    std::erase_if(traced, [](const Process* process) {
        return !is_listed(*process) || !(has_trace(*process) || process->tracing);
    });
    CallerSections sections(snapshot, options);
    std::set<std::string> ended_kinds;
    std::size_t shown = 0;
    for (const Process* process : traced) {
        if (shown == kProcessesWithCallers) break;
        if (!is_running(*process) && !ended_kinds.insert(fold_key(*process)).second) continue;
        sections.add(lines, *process);
        shown++;
    }
    if (traced.size() > shown) {
        const std::string rest = counted(traced.size() - shown, "more program");
        append(lines, {Line(), Line(fmt::format("The callers of {} are left out.", rest))});
    }
    std::string text;
    for (const Line& line : lines) text.append(line.text()).append("\n");
    return text;
}

Signals batch_signals() { return {SIGINT, SIGTERM, SIGHUP, SIGPIPE}; }

void run_batch(Source& source, const Settings& settings, const Signals& signals) {
    const Instant end = settings.duration ? now() + *settings.duration : Instant::max();
    Instant due = now();
    for (std::uint64_t printed = 0; printed != settings.count; printed++) {
        // Even the first frame waits, so that it has an interval's figures to show.
        due = std::min(std::max(due + settings.interval, now()), end);
        if (source.live() && wait_readable({signals.fd()}, due - now())) break;
        const bool last = source.finished() || now() >= end;
        const Model model{source.origin(), source.live(), source.snapshot({})};
        if (!print((printed > 0 ? "\n" : "") + batch_text(model, settings.callers), signals) || last) break;
    }
    source.stop();
}

}  // namespace heaptap::top
