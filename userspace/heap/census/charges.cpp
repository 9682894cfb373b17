#include "heap/census/charges.h"

#include <map>

namespace heaptap::census {
namespace {

constexpr std::uint64_t kMinBytesOfRegion = 1 << 20;

/// smaps has figures for whole mappings only, so a tract gets them in proportion.
std::uint64_t share_of(std::uint64_t bytes, const Tract& tract, const MappingSizes& sizes) {
    const double share = static_cast<double>(tract.resident_bytes) /
                         static_cast<double>(std::max<std::uint64_t>(sizes.resident_bytes, 1));
    return static_cast<std::uint64_t>(static_cast<double>(bytes) * std::min(share, 1.0));
}

void add_tract(const Tract& tract, const Mapping& mapping, const MappingSizes& sizes, Charge& charge) {
    const std::uint64_t lazy = share_of(sizes.lazy_free_bytes, tract, sizes);
    const std::uint64_t hugetlb = share_of(sizes.hugetlb_bytes, tract, sizes);
    // The kernel can drop the pages of a file, but not those that were written to a private mapping of one.
    const std::uint64_t kept =
        tract.kind == Kind::Files ? share_of(sizes.anonymous_bytes, tract, sizes) + hugetlb : tract.resident_bytes;
    charge.bytes += kept - std::min(kept, lazy) + tract.swapped_bytes;
    charge.lazy_bytes += lazy;
    charge.hugetlb_bytes += hugetlb;
    charge.swapped_bytes += tract.swapped_bytes;
    if (!mapping.writable && !mapping.shared) return;
    const std::uint64_t touched = tract.resident_bytes + tract.swapped_bytes;
    charge.mapped_bytes += size_of(tract);
    charge.touched_bytes += touched;
    // An allocator that cannot be read maps more when it needs more.
    const bool is_heap = tract.root && tract.root->place == Root::Place::UnreadableHeap;
    if (size_of(tract) >= kMinBytesOfRegion && !is_heap)
        charge.regions.push_back({tract.start, size_of(tract), touched});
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

void add_charges(MemoryReader& memory, const Inventory& inventory, const Territory& territory, Result& result) {
    result.pages = count_pages(memory);
    std::map<Key, Finding*> findings;
    for (Finding& finding : result.findings) findings[finding.key] = &finding;
    std::uint64_t lazy_in_heaps = result.pages.lazy_bytes;
    for (const Tract& tract : territory.tracts) {
        auto found = findings.find(tract.finding());
        if (found == findings.end())
            found = findings.find(key_of(Kind::Shared, series_name(tract.name)));  // on a tmpfs
        const Mapping* mapping = memory.mapping_at(tract.start);
        if (found == findings.end() || mapping == nullptr) continue;
        const MappingSizes sizes = memory.sizes(*mapping);
        add_tract(tract, *mapping, sizes, found->second->charge);
        lazy_in_heaps -= std::min(lazy_in_heaps, share_of(sizes.lazy_free_bytes, tract, sizes));
    }
    for (std::uint32_t heap = 0; heap < inventory.heaps.size(); heap++) {
        const auto found = findings.find(free_memory_key(inventory, heap));
        if (found == findings.end()) continue;
        const std::uint64_t lazy = std::min(lazy_in_heaps, found->second->bytes);
        lazy_in_heaps -= lazy;
        found->second->charge = {.bytes = found->second->bytes - lazy, .lazy_bytes = lazy, .is_free_memory = true};
    }
    for (Finding& finding : result.findings) {
        // These are not measured by their tracts.
        if (finding.kind == Kind::Shared || finding.kind == Kind::Kernel || finding.key == kUnreadableKey)
            finding.charge.bytes = finding.bytes;
        std::vector<Region>& regions = finding.charge.regions;
        std::ranges::stable_sort(regions, std::greater(), &Region::bytes);
        regions.resize(std::min(regions.size(), kMaxRegions));
    }
}

}  // namespace heaptap::census
