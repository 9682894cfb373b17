#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/address_range.h"
#include "binary/elf/symbol_table.h"

namespace heaptap {

/// Longer names, of symbols or in DWARF, count as absent.
constexpr std::size_t kMaxSymbolLength = 4096;

/// Finds the function symbol that covers an address.
class FunctionSymbols {
  public:
    explicit FunctionSymbols(SymbolTable table);

    struct Function {
        std::string_view name;  // the most public of its aliases
        std::uint64_t address;
    };
    [[nodiscard]] std::optional<Function> find(std::uint64_t address) const;

  private:
    struct Entry : AddressRange {
        std::size_t symbol;
    };

    SymbolTable table_;
    NestedRanges<Entry> entries_;
};

}  // namespace heaptap
