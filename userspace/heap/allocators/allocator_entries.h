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
    std::optional<Register> inlined_pointer;  // `address` is inside a function, where this holds a block being freed
    bool cannot_be_probed = false;
};

struct FoundAllocators {
    /// One for each address, the busiest first.
    std::vector<AllocatorEntry> entries;
    /// Recognised by their symbols or their strings. With the unknown one, if the file's `malloc` is of no other.
    std::vector<const Allocator*> all;
    /// Whose the file's function `malloc` is, or whose entries a proxy's calls. Null if it has none.
    const Allocator* owner_of_malloc = nullptr;
    /// Recognised only by their strings, whether or not the file's `malloc` is theirs.
    std::vector<const Allocator*> without_symbols;
    /// The file has `operator new` but no allocator to own it, so it is an allocator only if it does not call one.
    bool has_lone_operators = false;
    /// Where functions such as `abort` are.
    std::vector<std::uint64_t> never_returning;
};

FoundAllocators find_allocators(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                                const FileContents& contents, bool is_go);

/// Whether a function of this name, in whichever file, is an entry of some allocator.
bool is_entry_name(std::string_view name);
/// Whether it is one by which C and C++ end a program or throw.
bool never_returns(std::string_view name);

}  // namespace heaptap
