#include "frames/code_map.h"

#include <algorithm>

namespace heaptap {

void CodeMap::add(const Region& region) {
    std::vector<Region> remains;
    for (auto old = by_end_.upper_bound(region.start); old != by_end_.end() && old->second.start < region.end;) {
        const Region& covered = old->second;
        if (covered.start < region.start)
            remains.push_back({covered.start, region.start, covered.file_offset, covered.file});
        if (covered.end > region.end) {
            remains.push_back(
                {region.end, covered.end, covered.file_offset + region.end - covered.start, covered.file});
        }
        old = by_end_.erase(old);
    }
    remains.push_back(region);
    for (const Region& each : remains) by_end_[each.end] = each;

    // A JIT compiler that keeps moving would leave regions behind without end. A missing one is read again on demand.
    constexpr std::size_t kMostRegions = 16384;
    if (by_end_.size() > kMostRegions) std::erase_if(by_end_, [](const auto& item) { return !item.second.file; });
}

const CodeMap::Region* CodeMap::find(std::uint64_t address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.start <= address ? &found->second : nullptr;
}

std::vector<std::shared_ptr<LoadedFile>> CodeMap::files() const {
    std::vector<std::shared_ptr<LoadedFile>> files;
    for (const auto& [end, region] : by_end_) {
        if (region.file && std::ranges::count(files, region.file) == 0) files.push_back(region.file);
    }
    return files;
}

}  // namespace heaptap
