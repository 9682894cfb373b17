#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/address_range.h"
#include "binary/elf/elf_file.h"

namespace heaptap {

/// One of a file's symbol tables, with its strings. Empty if the file has none, or a damaged one.
class SymbolTable {
  public:
    /// `.symtab`, which `strip` removes.
    static SymbolTable read_full(const ElfFile& file);
    /// `.dynsym`, found through the dynamic segment if there are no section headers.
    static SymbolTable read_dynamic(const ElfFile& file);

    [[nodiscard]] std::size_t size() const { return symbols_.size() / sizeof(Elf64_Sym); }
    [[nodiscard]] Elf64_Sym operator[](std::size_t index) const;
    /// Without a version suffix such as `@GLIBC_2.2.5`. Empty if longer than `limit`.
    [[nodiscard]] std::string_view name(const Elf64_Sym& symbol, std::size_t limit) const;

  private:
    static SymbolTable read_section(const ElfFile& file, std::uint32_t type);

    std::shared_ptr<Elf> mapping_;
    ByteSpan symbols_;
    ByteSpan strings_;
};

/// For looking up a few names. Each look-up scans the file's exported symbols or, in a static program, all symbols.
class DefinedSymbols {
  public:
    explicit DefinedSymbols(const ElfFile& file);

    /// A `name` that ends in `*` matches by prefix.
    [[nodiscard]] std::optional<Elf64_Sym> find(std::string_view name) const;

    /// What the file holds at a symbol, before any relocation.
    template <typename Value>
    [[nodiscard]] std::optional<Value> value_of(std::string_view name) const {
        const auto symbol = find(name);
        if (!symbol) return std::nullopt;
        return ByteReader(file_->loaded_bytes(symbol->st_value, sizeof(Value))).read<Value>();
    }

  private:
    const ElfFile* file_;
    SymbolTable table_;
};

inline bool is_defined_function(const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF && symbol.st_value != 0;
}

/// Calls `visit(table, symbol)` for each function that either table defines.
template <typename Visit>
void for_each_function(const SymbolTable& first, const SymbolTable& second, Visit visit) {
    for (const SymbolTable* table : {&first, &second}) {
        for (std::size_t index = 0; index < table->size(); ++index) {
            if (const Elf64_Sym symbol = (*table)[index]; is_defined_function(symbol)) visit(*table, symbol);
        }
    }
}

inline bool is_local(const Elf64_Sym& symbol) { return ELF64_ST_BIND(symbol.st_info) == STB_LOCAL; }

inline AddressRange range_of(const Elf64_Sym& symbol) { return {symbol.st_value, symbol.st_value + symbol.st_size}; }

}  // namespace heaptap
