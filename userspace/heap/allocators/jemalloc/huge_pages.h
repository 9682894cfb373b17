// With `hpa:true`, jemalloc cuts extents from huge pages, and takes an extent out of its tree when that is freed. Only
// the record of each huge page then says which of its pages are free: include/jemalloc/internal/hpdata.h.
#pragma once

#include "heap/allocators/jemalloc/extent_map.h"

namespace heaptap::jemalloc {

bool is_cut_from_huge_page(TableReader& reader, const ExtentMap& map, std::uint64_t entry);
/// The records lie among all others in the base blocks. In order of address.
std::vector<AddressRange> free_parts_of_huge_pages(TableReader& reader, const std::vector<AddressRange>& base_blocks);

}  // namespace heaptap::jemalloc
