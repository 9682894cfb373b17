#include "report/views/finding_sites.h"

#include <fmt/format.h>

#include <map>

#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

std::string finding_label(const Finding& finding) {
    std::vector<std::string> words;
    if (finding.held_by && !finding.held_by->empty()) words.push_back(finding.held_by->front());
    if (const auto& what = finding.type ? finding.type : finding.place) words.push_back(*what);
    return fmt::format("[{}{}{}]", kind_name(finding.kind), words.empty() ? "" : ": ", fmt::join(words, " > "));
}

}  // namespace

HolderSites finding_sites(const Snapshot& snapshot) {
    HolderSites all{.frames = snapshot.frames};
    for (const Process& process : snapshot.processes) {
        std::vector<Site>& sites = all.sites.emplace_back();
        for (const Finding& finding : process.findings) {
            Stack stack = finding.stack.value_or(Stack());
            stack.insert(stack.begin(), static_cast<FrameId>(all.frames.size()));
            all.frames.push_back({.function = finding_label(finding)});
            sites.push_back({.stack = std::move(stack),
                             .live_blocks = finding.blocks.value_or(0),
                             .live_bytes = finding.bytes,
                             .growth_bytes_per_second = finding.growth_bytes_per_second});
        }
    }
    return all;
}

Snapshot only_explanations(Snapshot snapshot) {
    std::erase_if(snapshot.processes, [](const Process& process) { return !process.verdict; });
    const std::vector<Frame> frames = std::exchange(snapshot.frames, {});
    std::map<FrameId, FrameId> renumbered;
    for (Process& process : snapshot.processes) {
        process.heap.reset();
        process.pages.reset();
        process.kernel.reset();
        process.untraced_reason.reset();
        process.untraced_descendants.clear();
        for_each_stack(process, [&](Stack& stack) {
            for (FrameId& frame : stack) {
                const auto [entry, is_new] =
                    renumbered.try_emplace(frame, static_cast<FrameId>(snapshot.frames.size()));
                if (is_new) snapshot.frames.push_back(frames[raw(frame)]);
                frame = entry->second;
            }
        });
    }
    return snapshot;
}

}  // namespace heaptap
