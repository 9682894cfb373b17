// Follows a function's arguments along its first instructions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "allocators/allocators.h"
#include "probes/control_flow.h"
#include "unwind/machine_code.h"

namespace heaptap {

struct Placement {
    const Instruction* instruction;
    Signature signature;  // with the registers that hold the arguments at that instruction
    std::uint32_t stack_growth = 0;
};

/// The first emulated instruction, if each call runs it exactly once and the arguments are still known there.
/// `landings` holds the addresses to which other code jumps.
std::optional<Placement> find_emulated_site(MachineCode& code, std::uint64_t entry, const Signature& signature,
                                            const AddressSet& landings);

/// Whether the function only hands its arguments on, by a tail jump, to one of `entries` that reads them alike.
bool only_forwards(MachineCode& code, std::uint64_t entry, const std::map<std::uint64_t, Signature>& entries);

}  // namespace heaptap
