// Computes what the process is charged for each finding other than blocks. That differs from resident size.
#pragma once

#include "heap/census/address_space.h"

namespace heaptap::census {

/// Fills in `pages`, and the `charge` of each finding that `result` has so far.
void add_charges(MemoryReader& memory, const Inventory& inventory, const AddressSpace& space, Result& result);

}  // namespace heaptap::census
