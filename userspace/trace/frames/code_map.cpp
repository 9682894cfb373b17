#include "trace/frames/code_map.h"

#include <algorithm>

namespace heaptap {

void CodeMap::add(const Region& region) {
    std::vector<Region> remains;
    for (auto old = by_end_.upper_bound(region.start); old != by_end_.end() && old->second.start < region.end;) {
        const Region& covered = old->second;
        if (covered.start < region.start) remains.emplace_back(covered).end = region.start;
        if (covered.end > region.end) {
            remains.emplace_back(covered).start = region.end;
            remains.back().file_offset += region.end - covered.start;
        }
        old = by_end_.erase(old);
    }
    remains.push_back(region);
    for (const Region& each : remains) by_end_[each.end] = each;

    // A JIT compiler that keeps moving would add regions without bound. A dropped region is read again on demand.
    constexpr std::size_t kMaxRegions = 16384;
    if (by_end_.size() > kMaxRegions) std::erase_if(by_end_, [](const auto& item) { return !item.second.file; });
}

void CodeMap::age() {
    std::erase_if(by_end_, [](const auto& item) { return item.second.unconfirmed; });
    for (auto& [end, region] : by_end_) region.unconfirmed = true;
}

bool CodeMap::confirm(const Mapping& mapping) {
    const auto found = by_end_.find(mapping.end);
    if (found == by_end_.end() || found->second.start != mapping.start) return false;
    Region& region = found->second;
    const bool same =
        region.moved ? mapping.inode == 0 : region.inode == mapping.inode && region.file_offset == mapping.file_offset;
    // A file that could not be reached is tried again.
    if (!same || (region.file && region.file->problem() && region.file->segments().empty())) return false;
    region.unconfirmed = false;
    return true;
}

bool CodeMap::any_within(std::uint64_t start, std::uint64_t end, bool (*test)(const Region&)) const {
    for (auto each = by_end_.upper_bound(start); each != by_end_.end() && each->second.start < end; ++each) {
        if (test(each->second)) return true;
    }
    return false;
}

std::shared_ptr<LoadedFile> CodeMap::file_with_inode(std::uint64_t inode) const {
    const auto found = std::ranges::find(by_end_, inode, [](const auto& item) { return item.second.inode; });
    return found == by_end_.end() ? nullptr : found->second.file;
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
