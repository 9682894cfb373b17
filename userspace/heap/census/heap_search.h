// Finds a process's heaps, and searches again when one may have come since.
//
// The search is repeated when memory outside the known heaps has grown: at once after a file was loaded, otherwise
// after a wait that doubles.
#pragma once

#include "heap/census/address_space.h"
#include "heap/census/inventory.h"

namespace heaptap::census {

/// New heaps go to the end of `layouts`, so the others keep their places. Returns whether there are any.
bool add_new_heaps(MemoryReader& memory, Layouts& layouts);

class HeapSearch {
  public:
    /// Whether memory of no known heap has grown since the last search. A search reads the variables of every file, so
    /// each is followed by a longer wait, until another file is loaded.
    bool is_due(const AddressSpace& space, std::size_t modules);

  private:
    std::optional<std::uint64_t> least_unexplained_bytes_;  // since the last search
    std::size_t modules_ = 0;
    int looks_waited_ = 0;
    int looks_to_wait_ = 1;
};

}  // namespace heaptap::census
