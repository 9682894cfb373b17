// Finds a process's heaps, and searches again when a new one may have appeared.
//
// The search is repeated when memory outside the known heaps has grown: at once after a file was loaded, otherwise
// after a wait that doubles.
#pragma once

#include "heap/census/address_space.h"
#include "heap/census/inventory.h"

namespace heaptap::census {

/// Appends new heaps to `layouts`, so that known heaps keep their indices. Returns whether it added any.
bool add_new_heaps(MemoryReader& memory, Layouts& layouts);

class HeapSearch {
  public:
    /// Whether memory outside the known heaps has grown since the last search. A search reads the globals of every
    /// module, so the wait doubles after each one. Loading a module resets the wait.
    bool is_due(const AddressSpace& space, std::size_t modules);

  private:
    std::optional<std::uint64_t> least_unexplained_bytes_;  // since the last search
    std::size_t modules_ = 0;
    int looks_waited_ = 0;
    int looks_to_wait_ = 1;
};

}  // namespace heaptap::census
