#include "report/views/holder_sites.h"

#include <algorithm>

namespace heaptap {

HolderSites holder_sites(const Snapshot& snapshot) {
    constexpr std::size_t kMaxHolderDepth = 64;  // deeper nodes are counted in their ancestor at this depth
    HolderSites all{.frames = snapshot.frames};
    for (const Process& process : snapshot.processes) {
        std::vector<Site>& sites = all.sites.emplace_back();
        if (!process.census) continue;
        const auto add = [&](Stack stack, const std::string& name, std::uint64_t blocks, Bytes bytes) {
            if (stack.size() < kMaxHolderDepth) {
                stack.insert(stack.begin(), static_cast<FrameId>(all.frames.size()));
                all.frames.push_back({.function = name});
            }
            sites.push_back({.stack = std::move(stack), .live_blocks = blocks, .live_bytes = bytes});
        };
        for (const HolderNode& holder : process.census->holders) {
            add(holder.parent ? sites.at(*holder.parent).stack : Stack(), holder.name, holder.blocks, holder.bytes);
        }
        if (sites.empty()) {
            for (const BlockGroup& group : process.census->groups) add({}, group.label, group.blocks, group.bytes);
        }
        std::erase_if(sites, [](const Site& site) { return site.live_bytes == 0; });
    }
    return all;
}

bool has_only_censuses(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.processes, [](const Process& each) { return each.census.has_value(); }) &&
           std::ranges::none_of(snapshot.processes, [](const Process& each) { return each.heap.has_value(); });
}

}  // namespace heaptap
