#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "binary/elf/debug_files.h"
#include "binary/elf/go_functions.h"
#include "binary/symbols/function_symbols.h"

namespace heaptap {

struct SourceFrame {
    std::optional<std::string> function;  // demangled
    std::optional<std::string> file;
    std::optional<std::uint32_t> line;
};

struct SourceLocation {
    std::vector<SourceFrame> frames;                // innermost first, and at least one; all but the last are inlined
    std::optional<std::uint64_t> function_address;  // from the symbols, or else from the unwind data
};

class DwarfIndex;

/// Names the addresses of one ELF file. Damaged data yields fewer names, but may take any time and memory.
class Symbolizer {
  public:
    /// `search` is for `.dwo` files.
    explicit Symbolizer(DebugFiles files, DebugSearch search = {});
    Symbolizer(const Symbolizer&) = delete;
    Symbolizer& operator=(const Symbolizer&) = delete;
    ~Symbolizer();

    [[nodiscard]] bool has_dwarf() const;
    /// `address` is an ELF virtual address.
    SourceLocation locate(std::uint64_t address);
    /// Far cheaper than `locate`, but gives only one frame without a line, except in Go.
    SourceLocation locate_by_symbols(std::uint64_t address);

  private:
    [[nodiscard]] std::optional<FunctionSymbols::Function> symbol_at(std::uint64_t address) const;
    [[nodiscard]] std::optional<SourceLocation> locate_in_go(std::uint64_t address) const;
    std::optional<std::string> readable(std::string_view symbol);
    std::optional<std::uint64_t> described_function(std::uint64_t address);

    DebugFiles files_;  // the debug file is the file itself if there is no separate one
    DebugSearch search_;
    FunctionSymbols symbols_;
    FunctionSymbols embedded_symbols_;
    GoFunctions go_functions_;
    std::unique_ptr<DwarfIndex> dwarf_;
    std::optional<std::vector<AddressRange>> described_;
    std::unordered_map<std::string, std::string> demangled_;
};

}  // namespace heaptap
