#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <string_view>

#include "elf/elf_file.h"
#include "symbols/line_table.h"

namespace heaptap {

/// The DWARF of one file, opened with libdw. Whatever uses it throws std::bad_alloc if libdw runs out of memory.
class DwarfFile {
  public:
    /// `shared` is the file's dwz companion, or null. Both must outlive this.
    DwarfFile(const ElfFile& file, const ElfFile* shared);

    /// Null if the file has no DWARF that libdw accepts.
    [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }
    [[nodiscard]] const LineSections& line_sections() const { return line_sections_; }
    /// Empty if the entry has no such attribute, or one longer than kMaxSymbolLength.
    [[nodiscard]] std::string_view text_of(Dwarf_Die& entry, unsigned attribute_name) const;

    /// Says that about so many bytes of the files were read, so that their pages can be released now and then.
    void count_read(std::uint64_t bytes);

  private:
    using Handle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

    static Handle open(const ElfFile* file);

    const ElfFile* file_;
    const ElfFile* shared_file_;
    Handle shared_dwarf_;
    Handle dwarf_;
    LineSections line_sections_;
    ByteSpan shared_strings_;
    std::uint64_t read_bytes_ = 0;
};

}  // namespace heaptap
