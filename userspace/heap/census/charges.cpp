#include "heap/census/charges.h"

#include <map>

namespace heaptap::census {
namespace {

constexpr std::uint64_t kMinBytesOfRegion = 1 << 20;

/// smaps has figures for whole mappings only, so a region gets them in proportion.
std::uint64_t share_of(std::uint64_t bytes, const Region& region, const MappingSizes& sizes) {
    const double share = static_cast<double>(region.resident_bytes) /
                         static_cast<double>(std::max<std::uint64_t>(sizes.resident_bytes, 1));
    return static_cast<std::uint64_t>(static_cast<double>(bytes) * std::min(share, 1.0));
}

void add_region(const Region& region, const Mapping& mapping, const MappingSizes& sizes, Charge& charge) {
    const std::uint64_t lazy = share_of(sizes.lazy_free_bytes, region, sizes);
    const std::uint64_t hugetlb = share_of(sizes.hugetlb_bytes, region, sizes);
    // The kernel can drop the pages of a file, but not those that were written to a private mapping of one.
    const std::uint64_t kept = region.kind == MemoryKind::Files
                                   ? share_of(sizes.anonymous_bytes, region, sizes) + hugetlb
                                   : region.resident_bytes;
    charge.bytes += kept - std::min(kept, lazy) + region.swapped_bytes;
    charge.lazy_bytes += lazy;
    charge.hugetlb_bytes += hugetlb;
    charge.swapped_bytes += region.swapped_bytes;
    if (!mapping.writable && !mapping.shared) return;
    const std::uint64_t touched = region.resident_bytes + region.swapped_bytes;
    charge.mapped_bytes += size_of(region);
    charge.touched_bytes += touched;
    // An unreadable allocator maps more as needed, so the sizes of its mappings are no limit.
    const bool is_heap = region.root && region.root->place == Root::Place::UnreadableHeap;
    if (size_of(region) >= kMinBytesOfRegion && !is_heap)
        charge.regions.push_back({region.start, size_of(region), touched});
}

PageCounts count_pages(MemoryReader& memory) {
    PageCounts pages;
    for (const Mapping& mapping : memory.mappings()) {
        const MappingSizes sizes = memory.sizes(mapping);
        pages.huge_bytes += sizes.huge_bytes;
        pages.hugetlb_bytes += sizes.hugetlb_bytes;
        pages.lazy_bytes += sizes.lazy_free_bytes;
        if (mapping.inode == 0 && !mapping.shared && sizes.anonymous_bytes != 0)
            pages.inherited_bytes += sizes.shared_bytes;
    }
    return pages;
}

}  // namespace

void add_charges(MemoryReader& memory, const Inventory& inventory, const AddressSpace& space, Result& result) {
    result.pages = count_pages(memory);
    std::map<Key, Finding*> findings;
    for (Finding& finding : result.findings) findings[finding.key] = &finding;
    std::uint64_t lazy_in_heaps = result.pages.lazy_bytes;
    for (const Region& region : space.regions) {
        auto found = findings.find(region.finding());
        if (found == findings.end())
            found = findings.find(key_of(MemoryKind::Shared, series_name(region.name)));  // a file on a tmpfs
        const Mapping* mapping = memory.mapping_at(region.start);
        if (found == findings.end() || mapping == nullptr) continue;
        const MappingSizes sizes = memory.sizes(*mapping);
        add_region(region, *mapping, sizes, found->second->charge);
        lazy_in_heaps -= std::min(lazy_in_heaps, share_of(sizes.lazy_free_bytes, region, sizes));
    }
    for (std::uint32_t heap = 0; heap < inventory.heaps.size(); heap++) {
        const auto found = findings.find(free_memory_key(inventory, heap));
        if (found == findings.end()) continue;
        const std::uint64_t lazy = std::min(lazy_in_heaps, found->second->bytes);
        lazy_in_heaps -= lazy;
        found->second->charge = {.bytes = found->second->bytes - lazy, .lazy_bytes = lazy, .is_free_memory = true};
    }
    for (Finding& finding : result.findings) {
        // The size of these findings does not come from their regions.
        if (finding.kind == MemoryKind::Shared || finding.kind == MemoryKind::Kernel || finding.key == kUnreadableKey)
            finding.charge.bytes = finding.bytes;
        std::vector<LargeMapping>& regions = finding.charge.regions;
        std::ranges::stable_sort(regions, std::greater(), &LargeMapping::bytes);
        regions.resize(std::min(regions.size(), kMaxRegions));
    }
}

}  // namespace heaptap::census
