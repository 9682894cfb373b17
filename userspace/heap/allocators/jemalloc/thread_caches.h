// jemalloc's thread caches (cache_bin.h). Each thread's state holds a row of bins, and each bin a stack of free blocks.
//
// They are found from a word of `.bss` that points at a row of bins whose stacks adjoin, in a record that is part of a
// ring.
#pragma once

#include "heap/allocators/jemalloc/extent_map.h"

namespace heaptap::jemalloc {

/// The ring of threads' states, `tsd_nominal_tsds`.
struct ThreadList {
    /// The words of .bss that point at a thread's state. One is the ring's head; the others are the last owners of
    /// locks.
    std::vector<std::uint64_t> slots;
    std::uint64_t link_offset = 0;
    std::uint64_t bins_offset = 0;
};

/// Nothing if the caches are turned off.
std::optional<ThreadList> find_thread_list(TableReader& reader, const StaticData& data, const ExtentMap& map);
Caches read_thread_caches(TableReader& reader, const ThreadList& list, RecordFormat format);

}  // namespace heaptap::jemalloc
