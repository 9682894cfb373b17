#pragma once

#include <map>

#include "heap/census/census.h"

namespace heaptap::looks {

/// Maps an index into Result::holders to the type that DWARF declares for the holder's blocks, if they have no vtable.
using DeclaredTypes = std::map<std::uint32_t, std::string>;

/// Renames the holders, and moves their blocks from size groups to type groups. The new groups have no keys.
void apply_declared_types(const DeclaredTypes& types, census::Result& result);

}  // namespace heaptap::looks
