#include "report/words/remarks.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "callers/callers.h"
#include "callers/frame_names.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

std::string estimates_remark(const Heap& heap) {
    std::string text = fmt::format("~ marks estimates ({})", caveats_text(heap.caveats));
    if (heap.caveats.sampled && heap.sample_bytes)
        text += fmt::format(", a sample per {}", size_text(heap.sample_bytes));
    if (metric_error(heap, Metric::Allocated) > 0.0) text += "; +/- is one standard error";
    return text + '.';
}

std::optional<std::string> cost_remark(const Heap& heap) {
    std::string text;
    if (heap.coverage_ratio && (*heap.coverage_ratio < 1 || heap.budget_ratio)) {
        text = fmt::format("Probes were in place {} of the time (coverage)", percent_text(*heap.coverage_ratio));
    }
    if (heap.overhead_ratio) {
        text +=
            fmt::format("{} overhead {}", text.empty() ? "Measured" : "; measured", percent_text(*heap.overhead_ratio));
        if (heap.budget_ratio) text += fmt::format(", budget {}", percent_text(*heap.budget_ratio));
    }
    return text.empty() ? std::nullopt : std::optional(text + '.');
}

// With windows, a cache that only replaces its entries can look like a leak. Only RSS is measured in the gaps too.
bool growth_is_in_doubt(const Process& process) {
    return process.heap && process.heap->caveats.windowed && metric_value(*process.heap, Metric::Growth) > 0.0 &&
           process.rss_growth_bytes_per_second && *process.rss_growth_bytes_per_second <= 0;
}

bool is_program_file(std::string_view module) {
    const std::string_view name = base_name(module);
    return module.starts_with('/') && !module.starts_with("/memfd:") && name.find(".so") == std::string_view::npos &&
           !name.ends_with(".node");
}

/// The path of the executable, if frames without source lines are shown under its name.
template <typename AnySite>
std::optional<std::string_view> program_file(const Snapshot& snapshot, const std::vector<AnySite>& sites) {
    constexpr std::size_t kMaxSitesSearched = 100;
    std::optional<std::string_view> found;
    for (const AnySite& site : std::span(sites).first(std::min(sites.size(), kMaxSitesSearched))) {
        for (const FrameId id : site.stack) {
            const Frame& frame = snapshot.frame(id);
            if (frame.file || frame.function == "_start" || !frame.module || !is_program_file(*frame.module)) continue;
            if (found && *found != *frame.module) return std::nullopt;  // one of them is a library with an odd name
            found = *frame.module;
        }
    }
    return found;
}

}  // namespace

std::vector<std::string> heap_remarks(const Heap& heap, Remarks which) {
    std::vector<std::string> remarks;
    if (!heap.from_start && which == Remarks::All) {
        remarks.push_back(
            fmt::format("Heap figures cover only blocks allocated since {}.", format_time(heap.traced_since)));
    }
    if (heap.caveats.any()) remarks.push_back(estimates_remark(heap));
    if (auto cost = cost_remark(heap); cost && which == Remarks::All) remarks.push_back(std::move(*cost));
    if (heap.unknown_fate_bytes > 0U) {
        remarks.push_back(
            fmt::format("A further ~{} is of unknown fate: it may have been freed while probes were paused.",
                        size_text(heap.unknown_fate_bytes)));
    }
    if (heap.lost_events > 0) {
        remarks.push_back(
            fmt::format("Lost {}, so the heap figures are incomplete.", counted(heap.lost_events, "event")));
    }
    return remarks;
}

std::optional<std::string> program_file_remark(const Snapshot& snapshot, const Process& process) {
    auto file = process.heap ? program_file(snapshot, process.heap->sites) : std::nullopt;
    if (!file && process.pages) file = program_file(snapshot, process.pages->sites);
    // The kernel cuts the name of a process at 15 bytes.
    if (!file || base_name(*file).starts_with(process.comm)) return std::nullopt;
    return printable(
        fmt::format("Frames in {} are {}'s own code: it runs the file {}, by a link or under another name.",
                    base_name(*file), process.comm, *file));
}

std::vector<std::string> process_remarks(const Snapshot& snapshot, const Process& process, Remarks which) {
    std::vector<std::string> remarks = process.heap ? heap_remarks(*process.heap, which) : std::vector<std::string>();
    if (growth_is_in_doubt(process)) {
        remarks.emplace_back("RSS is not growing with the heap, so that growth may be a cache seen through windows.");
    }
    if (!process.heap && process.untraced_reason) {
        remarks.push_back("Heap not traced: " + sentence(*process.untraced_reason));
    }
    if (process.pages) {
        remarks.emplace_back(page_wording(*process.pages).remark);
        if (const auto lost = process.pages->lost_events) {
            remarks.push_back(
                fmt::format("Lost {}, so the page figures are incomplete.", counted(lost, "fault sample")));
        }
    }
    if (process.kernel && !process.verdict && !(process.pages && process.pages->of_kernel))
        remarks.emplace_back(kKernelPages.remark);
    if (process.kernel && process.kernel->lost_events > 0) {
        remarks.push_back(
            fmt::format("The table of the kernel's pages had no room for {}, so those figures are too low.",
                        counted(process.kernel->lost_events, "sample")));
    }
    if (auto file = program_file_remark(snapshot, process)) remarks.push_back(std::move(*file));
    for (const std::string& note : process.notes) remarks.push_back(sentence(note));
    return remarks;
}

std::vector<std::string> snapshot_remarks(const Snapshot& snapshot) {
    std::vector<std::string> remarks;
    for (const LostEvents& lost : snapshot.lost_events) {
        if (lost.count == 0) continue;
        remarks.push_back(fmt::format("Lost {} in all: {}", counted(lost.count, "event"), sentence(lost.reason)));
    }
    if (snapshot.dropped_processes > 0) {
        remarks.push_back(fmt::format("The record of ended programs was full: the snapshot lacks {}.",
                                      format_count(snapshot.dropped_processes)));
    }
    return remarks;
}

const PageWording& page_wording(const Pages& pages) {
    if (pages.of_kernel) return kKernelPages;
    return sum_of(pages).resident_bytes ? kResidentPages : kTouchedPages;
}

}  // namespace heaptap
