// Matches a file's symbols against the table of allocators.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "allocators/allocators.h"
#include "elf/symbol_table.h"

namespace heaptap {

struct AllocatorEntry {
    const Allocator* allocator;
    std::string symbol;
    std::uint64_t address;
    Signature signature;
    bool leaf = false;
    bool is_operator = false;  // it may be the C++ library's, linked into the same file
};

/// One entry for each address, the busiest first.
std::vector<AllocatorEntry> find_allocator_entries(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                                                   bool is_go);

}  // namespace heaptap
