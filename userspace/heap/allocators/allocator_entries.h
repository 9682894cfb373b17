// Matches a file against the list of allocators.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "binary/elf/symbol_table.h"
#include "heap/allocators/allocators.h"

namespace heaptap {

struct AllocatorEntry {
    const Allocator* allocator;
    std::string prefix;
    std::string symbol;  // with the prefix
    std::uint64_t address;
    Signature signature;
    bool leaf = false;
    bool is_operator = false;  // it may be the C++ library's, linked into the same file
    // Only for inlined copies.
    std::optional<Register> inlined_pointer;  // `address` is mid-function; this register has the block being freed
    bool cannot_be_probed = false;
};

struct FoundAllocators {
    /// One for each address, the busiest first.
    std::vector<AllocatorEntry> entries;
    /// Recognised by symbols or strings. Includes the unknown allocator if no other owns the file's `malloc`.
    std::vector<const Allocator*> all;
    /// The allocator that the file's `malloc` belongs to, or that a proxy forwards to. Null if there is none.
    const Allocator* owner_of_malloc = nullptr;
    /// Recognised only by their strings, whether or not the file's `malloc` is theirs.
    std::vector<const Allocator*> without_symbols;
    /// No allocator owns the file's `operator new`, so it counts as an allocator itself unless it calls one.
    bool has_lone_operators = false;
    /// The addresses of functions such as `abort`.
    std::vector<std::uint64_t> never_returning;
};

FoundAllocators find_allocators(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                                const FileContents& contents, bool is_go);

/// Whether a function of this name, in whichever file, is an entry of some allocator.
bool is_entry_name(std::string_view name);
/// Whether the function is one that C or C++ uses to abort or throw.
bool never_returns(std::string_view name);

}  // namespace heaptap
