#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string_view>

#include "binary/elf/elf_file.h"
#include "binary/symbols/line_table.h"

namespace heaptap {

/// The contents of debug sections, by what follows `.debug_` in their names.
using DwarfSections = std::map<std::string, ByteSpan>;

/// The DWARF of one file, opened with libdw. Whatever uses it throws std::bad_alloc if libdw runs out of memory.
class DwarfFile {
  public:
    /// `shared` is the file's dwz companion, or null. Both must outlive this.
    DwarfFile(const ElfFile& file, const ElfFile* shared);
    /// For a split unit, whose sections come from several files.
    DwarfFile(std::shared_ptr<const ElfFile> file, const DwarfSections& sections);

    /// Null if the file has no DWARF that libdw accepts.
    [[nodiscard]] Dwarf* dwarf() const { return own_.dwarf.get(); }
    [[nodiscard]] const ElfFile& elf() const { return *file_; }
    [[nodiscard]] const LineSections& line_sections() const { return line_sections_; }
    /// Empty if the entry has no such attribute, or one longer than kMaxSymbolLength.
    [[nodiscard]] std::string_view text_of(Dwarf_Die& entry, unsigned attribute_name) const;

    /// Records that about `bytes` of the files were read, so that their pages can be released periodically.
    void count_read(std::uint64_t bytes);

  private:
    /// libdw is given a synthetic ELF object with only the needed sections, already decompressed. Given the real file,
    /// it would decompress every section it knows, skip those in zstd, and open further files by their paths.
    struct View {
        View(const ElfFile* file, const DwarfSections& sections);

        std::vector<char> names;
        std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
        std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, dwarf_end};
    };

    std::shared_ptr<const ElfFile> kept_;
    const ElfFile* file_;
    const ElfFile* shared_file_ = nullptr;
    View shared_;
    View own_;
    LineSections line_sections_;
    ByteSpan shared_strings_;
    std::uint64_t read_bytes_ = 0;
};

/// The value of an attribute that holds a number or an offset.
std::uint64_t number_of(Dwarf_Die& entry, unsigned name, std::uint64_t fallback);

}  // namespace heaptap
