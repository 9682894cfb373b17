#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/fd.h"

namespace heaptap {

/// A place at which a process has, or could have, a breakpoint.
struct Breakpoint {
    std::uint64_t address = 0;
    std::uint64_t inode = 0;             // of the file that is mapped there
    std::array<std::uint8_t, 8> code{};  // the file's original bytes there
    std::uint64_t allocator = 0;         // its AllocatorKind
};

/// The breakpoints of the trace in each slot, in a BPF map that heaptap shares with its mender and no BPF program uses.
/// A trace's entries stay until its slot is reused, since a forked child may still have the breakpoints.
class BreakpointTable {
  public:
    /// Throws Error.
    static Fd create();
    /// It does not own the descriptor.
    explicit BreakpointTable(int map) : map_(map) {}

    /// False if the table is full.
    [[nodiscard]] bool put(std::uint32_t slot, std::span<const Breakpoint> breakpoints) const;
    [[nodiscard]] std::vector<Breakpoint> get(std::uint32_t slot) const;

  private:
    int map_;
};

}  // namespace heaptap
