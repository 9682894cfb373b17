#pragma once

#include <map>

#include "heap/census/census.h"

namespace heaptap::looks {

/// By index into Result::holders: the type that DWARF declares for its blocks, where they have no vtable.
using DeclaredTypes = std::map<std::uint32_t, std::string>;

/// Renames those holders, and moves their blocks out of the groups of their sizes. The new groups have no keys.
void apply_declared_types(const DeclaredTypes& types, census::Result& result);

}  // namespace heaptap::looks
