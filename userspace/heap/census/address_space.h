// Classifies the address space outside the heaps, and measures how much of each region is resident.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "heap/census/inventory.h"
#include "heap/runtimes/runtime.h"

namespace heaptap::census {

struct Region : AddressRange {
    MemoryKind kind = MemoryKind::Mapping;
    std::string name;
    std::uint64_t resident_bytes = 0;
    /// Set if the region may hold pointers to blocks. `address` and `module_offset` refer to the region's start.
    std::optional<Root> root;
    std::uint64_t swapped_bytes = 0;
    std::uint64_t live_start = 0;  // a stack is dead below this
    bool has_ended = false;        // the stack's thread has exited
    bool follows_collector = false;
    bool is_runtimes_by_default = false;  // unidentified, so attributed to the runtime

    [[nodiscard]] Key finding() const { return key_of(kind, kind == MemoryKind::Shared ? series_name(name) : name); }
};

struct AddressSpace {
    std::vector<Region> regions;  // in order of address
    std::vector<ThreadState> threads;
    std::vector<std::string> unread_allocators;
    std::set<const Runtime*> runtimes;
    ResidentParts resident;
};

AddressSpace map_address_space(const Pass& pass, const Inventory& inventory);

}  // namespace heaptap::census
