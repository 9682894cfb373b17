// Finishes a stack walk that BPF could not: a library's first allocations come before its unwind table is loaded.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "trace/frames/code_map.h"
#include "trace/ledger/stack_table.h"

namespace heaptap {

/// Copies of a stack, by address.
using StackPieces = std::map<std::uint64_t, std::vector<std::uint64_t>>;
using RegionFinder = std::function<const CodeMap::Region*(std::uint64_t address)>;

/// Adds the frames from `cursor` outward to `stack`, and sets its end.
void finish_walk(RawStack& stack, unwind_cursor cursor, const StackPieces& pieces, const RegionFinder& find_region);

}  // namespace heaptap
