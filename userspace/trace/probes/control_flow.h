// The control flow within one call of a function, excluding the functions that it calls.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "binary/unwind/machine_code.h"

namespace heaptap {

using AddressSet = std::set<std::uint64_t>;

struct ControlFlow {
    AddressSet destinations;     // of every branch, jump and call
    AddressSet returns;          // the return instructions
    AddressSet departures;       // tail jumps to another file
    bool decoded = true;         // false if some of the code could not be read, so that the sets may lack members
    bool probeable = true;       // false if the kernel refuses a probe on one of the returns
    bool computed_jump = false;  // the function itself has an indirect jump with an unknown target
};

/// Whether the next instruction in memory may run after this one.
bool falls_through(const MachineCode& code, const Instruction& instruction);
bool is_jump(const Instruction& instruction);

/// The function's instructions, up to the first that cannot be decoded.
std::vector<const Instruction*> instructions_in(MachineCode& code, const AddressRange& function);

/// Follows jumps into cold parts and other functions. Covers the whole of each function reached, since no direct jump
/// leads to exception handlers or the cases of a `switch`.
ControlFlow explore(MachineCode& code, std::uint64_t entry);

/// Functions of the same file that matter to a search for paths.
struct Landmarks {
    AddressSet entries;  // of allocators
    AddressSet never_returning;
};

/// Whether every path from `entry` reaches another entry of an allocator, in this file or any other, before it can
/// return. It looks a few calls deep.
bool always_passes_through(MachineCode& code, std::uint64_t entry, const Landmarks& landmarks);

}  // namespace heaptap
