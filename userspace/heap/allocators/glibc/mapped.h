// Large chunks have a mapping of their own, which the kernel merges with its neighbours. glibc only counts them.
//
// So headers are sought at the starts of mappings, then at every resident page, until as many are found as
// `mp_.n_mmaps` says.
#pragma once

#include <cstdint>
#include <vector>

#include "heap/allocators/glibc/arenas.h"

namespace heaptap::glibc {

/// The range is that of its mapping.
struct MappedChunk : AddressRange {
    std::uint64_t block = 0;  // the address returned to the program
};

/// In order of address. `earlier` is the previous result, which saves most of the search.
std::vector<MappedChunk> find_mapped_chunks(MemoryReader& memory, const MainArena& main,
                                            const std::vector<Segment>& segments,
                                            const std::vector<MappedChunk>& earlier);

}  // namespace heaptap::glibc
