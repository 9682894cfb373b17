// Follows a function's arguments along its first instructions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "binary/unwind/machine_code.h"
#include "bpf/arch/frames.h"
#include "heap/allocators/signature.h"
#include "trace/probes/control_flow.h"

namespace heaptap {

struct Placement {
    const Instruction* instruction;
    // The registers that hold the arguments at that instruction.
    std::optional<Register> pointer;
    std::optional<Register> size;
    std::optional<Register> count;
    std::uint32_t stack_growth = 0;
};

Placement placement_at_entry(const Instruction& first, const Signature& signature);

/// Whether a return probe is safe at `site`. It overwrites the return address, which is where the kernel expects it
/// only until the function has grown the stack, or saved or signed its link register.
bool bears_return_probe(const Placement& site, std::uint64_t entry);

/// The first emulated instruction, if each call runs it exactly once and the arguments are still known there.
/// `landings` holds the addresses to which other code jumps.
std::optional<Placement> find_emulated_site(MachineCode& code, std::uint64_t entry, const Signature& signature,
                                            const AddressSet& landings);

/// For a function that computes its size, as `strdup` does: the places where its inlined malloc begins by comparing the
/// size with `max_small_bytes`, or where it passes a length plus one to a function that is not in `entries`.
std::vector<Placement> find_computed_sizes(MachineCode& code, std::uint64_t entry, std::int64_t max_small_bytes,
                                           const AddressSet& entries);

/// The tail-call targets of a function that makes no other calls, each with the signature that its arguments imply.
std::map<std::uint64_t, Signature> find_tail_calls(MachineCode& code, std::uint64_t entry, const Signature& signature);

/// Whether the function only tail-calls one of `entries` that has the same operation and takes the same arguments.
bool only_forwards(MachineCode& code, std::uint64_t entry, const std::map<std::uint64_t, Signature>& entries);

}  // namespace heaptap
