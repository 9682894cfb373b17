#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string_view>

#include "elf/elf_file.h"

namespace heaptap {

/// The DWARF sections that naming needs, copied into a small ELF image in memory for libdw. Given the real file, libdw
/// would decompress every section without a bound, and open whatever other files they mention.
class DwarfImage {
  public:
    /// `shared` is the image of the file's dwz companion, if it has one, and must outlive this.
    DwarfImage(const ElfFile& file, DwarfImage* shared);

    /// Null if the file has no DWARF, or damaged or oversized DWARF.
    [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }
    /// `suffix` is the name after `.debug_`.
    [[nodiscard]] ByteSpan section(std::string_view suffix) const;
    /// Frees what libdw has cached, and with it every Dwarf_Die. Strings stay valid.
    void reopen();

  private:
    bool copy_sections(const ElfFile& file);

    DwarfImage* shared_;
    ByteBuffer image_;
    std::map<std::string_view, ByteSpan> sections_;
    std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
    std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_{nullptr, dwarf_end};
};

}  // namespace heaptap
