#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/address_range.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/symbol_table.h"
#include "system/arch/instruction.h"

namespace heaptap {

/// The instructions of one file, where its functions lie, and where its PLT leads.
class MachineCode {
  public:
    MachineCode(const ElfFile& file, const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols);

    /// Null outside the executable segments, for invalid bytes, and once the file's limit on instructions is reached.
    const Instruction* at(std::uint64_t address);
    /// The function, or its hot or cold part, that contains `address`. Null if no unwind data or symbol covers it.
    [[nodiscard]] const AddressRange* function_at(std::uint64_t address) const;
    /// Where a branch, jump or call leads, seen through the PLT and the GOT. Nothing if that is not in this file.
    std::optional<std::uint64_t> destination(const Instruction& instruction);
    /// Whether a jump goes through the GOT to a function that this file does not define.
    bool leaves_file(const Instruction& jump);
    /// The name of the function in another file to which a jump or call leads. Empty if there is none.
    std::string_view imported_name(const Instruction& instruction);
    [[nodiscard]] std::uint64_t file_offset(const Instruction& instruction) const;

  private:
    void read_slots(const SymbolTable& symbols, std::int64_t table_tag, std::int64_t size_tag);
    std::optional<std::uint64_t> slot_used_by(const Instruction& instruction);

    const ElfFile* file_;
    std::vector<AddressRange> described_;           // by unwind data
    std::vector<AddressRange> named_;               // by symbols
    std::map<std::uint64_t, std::uint64_t> slots_;  // GOT entries that this file's own functions may fill
    std::map<std::uint64_t, std::string> imports_;  // the other GOT entries, with the names that fill them
    std::unordered_map<std::uint64_t, std::optional<Instruction>> decoded_;
    std::uint64_t window_address_ = 0;
    ByteBuffer window_;
};

}  // namespace heaptap
