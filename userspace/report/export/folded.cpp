#include "report/export/folded.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/timestamp.h"
#include "callers/callers.h"
#include "callers/frame_names.h"
#include "report/views/finding_sites.h"
#include "report/views/holder_sites.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

std::string without_separators(std::string name) {
    std::ranges::replace(name, ';', ':');
    return name;
}

class FoldedWriter {
  public:
    explicit FoldedWriter(const std::vector<Frame>& frames) {
        for (const Frame& frame : frames) names_.push_back(without_separators(printable(frame_name(frame))));
    }

    void begin_process(const Process& process, std::string_view caveats) {
        root_ = process_title(process).append(caveats);
        if (const std::size_t count = process.untraced_descendants.size()) {
            root_ += fmt::format(" [{} not traced]", counted(count, "descendant"));
        }
        root_ = without_separators(std::move(root_));
    }

    void add(const Stack& stack, std::int64_t value) {
        if (value <= 0) return;
        text_ += root_;
        if (stack.empty()) (text_ += ';') += kNoStack;
        std::for_each(stack.rbegin(), stack.rend(), [this](FrameId frame) { (text_ += ';') += names_[raw(frame)]; });
        text_ += fmt::format(" {}\n", value);
    }

    std::string finish() && { return std::move(text_); }

  private:
    std::vector<std::string> names_;
    std::string root_;
    std::string text_;
};

std::string caveats_suffix(const Heap& heap) {
    std::string text;
    if (heap.caveats.any()) text += fmt::format(" [~estimate: {}]", caveats_text(heap.caveats));
    if (!heap.blind_spots.empty()) text += fmt::format(" [cannot see: {}]", blind_spot_causes(heap));
    if (!heap.from_start) text += fmt::format(" [only blocks since {}]", format_time(heap.traced_since));
    return text;
}

std::string sites_to_folded(const Snapshot& snapshot, const HolderSites& all, Metric metric) {
    FoldedWriter writer(all.frames);
    for (std::size_t index = 0; index < snapshot.processes.size(); index++) {
        writer.begin_process(snapshot.processes[index], "");
        for (const Site& site : all.sites[index])
            writer.add(site.stack, std::llround(metric_value(site, metric).value_or(0)));
    }
    return std::move(writer).finish();
}

}  // namespace

std::string to_folded(const Snapshot& snapshot, Metric metric) {
    FoldedWriter writer(snapshot.frames);
    for (const Process& process : snapshot.processes) {
        if (!process.heap) continue;
        writer.begin_process(process, caveats_suffix(*process.heap));
        for (const Site& site : process.heap->sites) {
            writer.add(site.stack, std::llround(metric_value(site, metric).value_or(0)));
        }
    }
    return std::move(writer).finish();
}

std::string pages_to_folded(const Snapshot& snapshot) {
    const bool resident = knows_resident_pages(snapshot);
    FoldedWriter writer(snapshot.frames);
    for (const Process& process : snapshot.processes) {
        if (!process.pages) continue;
        const Caveats caveats{.sampled = true, .incomplete = process.pages->lost_events > 0};
        writer.begin_process(process, fmt::format(" [~estimate: {}]", caveats_text(caveats)));
        for (const PageSite& site : process.pages->sites) {
            writer.add(site.stack, static_cast<std::int64_t>(resident ? page_bytes(site) : site.faulted_bytes));
        }
    }
    return std::move(writer).finish();
}

std::string holders_to_folded(const Snapshot& snapshot) {
    return sites_to_folded(snapshot, holder_sites(snapshot), Metric::Live);
}

std::string findings_to_folded(const Snapshot& snapshot, Metric metric) {
    return sites_to_folded(snapshot, finding_sites(snapshot), metric);
}

}  // namespace heaptap
