// What the process is charged for each finding outside its blocks, which is not what it has resident.
#pragma once

#include "heap/census/address_space.h"

namespace heaptap::census {

/// Fills in `pages`, and the `charge` of each finding that `result` has so far.
void add_charges(MemoryReader& memory, const Inventory& inventory, const AddressSpace& space, Result& result);

}  // namespace heaptap::census
