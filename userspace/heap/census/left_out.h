// Tells whether a core lacks a mapping that the program used, and that may thus have held pointers.
#pragma once

#include "heap/census/tree.h"

namespace heaptap::census {

bool lacks_used_mapping(const Pass& pass, const Inventory& inventory, const AddressSpace& space, const Graph& graph,
                        const HolderTree& tree);

}  // namespace heaptap::census
