// With `hpa:true`, jemalloc cuts extents from huge pages, and removes an extent from the tree when the extent is freed.
// Only the record of each huge page then says which of its pages are free: include/jemalloc/internal/hpdata.h.
#pragma once

#include "heap/allocators/jemalloc/extent_map.h"

namespace heaptap::jemalloc {

bool is_cut_from_huge_page(TableReader& reader, const ExtentMap& map, std::uint64_t entry);
/// Scans the base blocks, where the huge pages' records are mixed with all others. The result is sorted by address.
std::vector<AddressRange> free_parts_of_huge_pages(TableReader& reader, const std::vector<AddressRange>& base_blocks,
                                                   std::uint64_t page_bytes);

}  // namespace heaptap::jemalloc
