#pragma once

#include <map>
#include <optional>
#include <string>

#include "binary/symbols/dwarf_file.h"

namespace heaptap::looks {

/// The declared types of a program's variables, and of what they point to.
class DwarfTypes {
  public:
    static constexpr std::uint64_t kMaxEntries = 20'000'000;  // DWARF entries beyond this many are not indexed

    /// A block's assumed contents: one `type`, or an array of them.
    struct Contents {
        Dwarf_Die type;
        bool is_array = false;
        std::string name;
    };

    /// Both must outlive this.
    DwarfTypes(const ElfFile& file, const ElfFile* shared);

    /// The type of the variable that starts at an ELF virtual address.
    std::optional<Contents> variable(std::uint64_t address);
    /// What the pointer at `offset` in `holder` is declared to point to, if that fits `blocks` blocks of `block_bytes`.
    std::optional<Contents> pointee(Contents holder, std::uint64_t offset, std::uint64_t blocks,
                                    std::uint64_t block_bytes);

  private:
    void index(Dwarf_Die& parent, int depth);
    std::optional<Dwarf_Die> defined(Dwarf_Die type);
    std::optional<Dwarf_Die> pointer_at(Dwarf_Die type, std::uint64_t offset, int depth);
    std::string name_of(Dwarf_Die type, int depth);

    DwarfFile file_;
    std::uint64_t entries_ = 0;
    std::map<std::uint64_t, Dwarf_Die> variables_;                      // by address
    std::map<std::string_view, std::optional<Dwarf_Die>> definitions_;  // of structs; empty if their sizes differ
};

}  // namespace heaptap::looks
