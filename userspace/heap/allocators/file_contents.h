#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"
#include "system/arch/instruction.h"

namespace heaptap {

/// Searches an ELF file's data and code. Each search is bounded, and reads the file anew.
class FileContents {
  public:
    /// The arguments must outlive this.
    FileContents(const ElfFile& file, const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols)
        : file_(&file), dynamic_symbols_(&dynamic_symbols), full_symbols_(&full_symbols) {}

    /// Whether the file defines or imports a symbol with this suffix.
    [[nodiscard]] bool has_symbol_ending(std::string_view ending) const;
    [[nodiscard]] bool imports(std::string_view name) const;
    /// Empty if no symbol starts there.
    [[nodiscard]] std::string_view function_name(std::uint64_t address) const;
    [[nodiscard]] std::optional<std::uint64_t> function_address(std::string_view name) const;
    /// False if the file is dynamically linked and imports no way to map memory, and so cannot contain an allocator.
    [[nodiscard]] bool can_map_memory() const;

    /// Whether its read-only data holds these bytes.
    [[nodiscard]] bool holds_bytes(std::string_view bytes) const { return !find_bytes(bytes, 1).empty(); }
    /// The addresses of C strings with this text. A linker may store a string as the tail of a longer one.
    [[nodiscard]] std::vector<std::uint64_t> find_string(std::string_view text) const;
    [[nodiscard]] bool holds_string(std::string_view text) const;

    /// The addresses in the file's data that point at one of `targets` after relocation.
    [[nodiscard]] std::vector<std::uint64_t> find_pointers_to(const std::vector<std::uint64_t>& targets) const;
    [[nodiscard]] std::optional<std::uint64_t> pointer_at(std::uint64_t address) const;
    /// The constants that the first instructions of a function store.
    [[nodiscard]] std::vector<std::int64_t> constants_in(std::uint64_t function) const;
    [[nodiscard]] std::vector<DirectCall> find_calls_to(const std::set<std::uint64_t>& targets) const;

  private:
    [[nodiscard]] std::vector<std::uint64_t> find_bytes(std::string_view bytes, std::size_t max_count) const;

    const ElfFile* file_;
    const SymbolTable* dynamic_symbols_;
    const SymbolTable* full_symbols_;
};

}  // namespace heaptap
