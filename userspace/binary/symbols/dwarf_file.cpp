#include "binary/symbols/dwarf_file.h"

#include <dwarf.h>
#include <gelf.h>

#include "binary/symbols/function_symbols.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxResidentBytes = 32 * kMebibyte;

DwarfSections used_sections(const ElfFile* file) {
    DwarfSections sections;
    if (file == nullptr) return sections;
    for (const char* suffix :
         {"info", "abbrev", "str", "line", "line_str", "ranges", "rnglists", "addr", "str_offsets"}) {
        sections[suffix] = file->debug_bytes(suffix);
    }
    file->release_pages();
    return sections;
}

/// Returns its index.
std::size_t add_section(Elf* elf, ByteSpan contents, Elf64_Word type, std::size_t name) {
    Elf_Scn* section = elf_newscn(elf);
    Elf_Data* data = elf_newdata(section);
    if (data == nullptr) throw std::bad_alloc();
    data->d_buf = const_cast<std::uint8_t*>(contents.data());
    data->d_size = contents.size();
    *elf64_getshdr(section) = {.sh_name = static_cast<Elf64_Word>(name), .sh_type = type, .sh_size = contents.size()};
    return elf_ndxscn(section);
}

__attribute__((noreturn)) void on_libdw_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

DwarfFile::View::View(const ElfFile* file, const DwarfSections& sections) {
    if (file == nullptr) return;
    elf.reset(elf_begin(file->fd(), ELF_C_WRITE, nullptr));  // nothing is written without elf_update
    Elf64_Ehdr* header = elf64_newehdr(elf.get());
    if (header == nullptr) throw std::bad_alloc();
    std::ranges::copy(file->header().e_ident, std::begin(header->e_ident));
    names.push_back('\0');
    for (const auto& [suffix, contents] : sections) {
        if (contents.empty()) continue;
        add_section(elf.get(), contents, SHT_PROGBITS, names.size());
        std::ranges::copy(".debug_" + suffix + '\0', std::back_inserter(names));
    }
    header->e_shstrndx =
        add_section(elf.get(), {reinterpret_cast<const std::uint8_t*>(names.data()), names.size()}, SHT_STRTAB, 0);
    dwarf.reset(dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr));
    if (dwarf) dwarf_new_oom_handler(dwarf.get(), on_libdw_out_of_memory);
}

DwarfFile::DwarfFile(std::shared_ptr<const ElfFile> file, const DwarfSections& sections)
    : kept_(std::move(file)), file_(kept_.get()), shared_(nullptr, {}), own_(file_, sections) {}

DwarfFile::DwarfFile(const ElfFile& file, const ElfFile* shared)
    : file_(&file),
      shared_file_(shared),
      shared_(shared, used_sections(shared)),
      own_(&file, used_sections(&file)),
      line_sections_{file.debug_bytes("line"), file.debug_bytes("str"), file.debug_bytes("line_str")},
      shared_strings_(shared == nullptr ? ByteSpan() : shared->debug_bytes("str")) {
    if (own_.dwarf && shared_.dwarf) dwarf_setalt(own_.dwarf.get(), shared_.dwarf.get());
}

std::string_view DwarfFile::text_of(Dwarf_Die& entry, unsigned attribute_name) const {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&entry, attribute_name, &attribute) == nullptr) return {};
    // libdw 0.188 refuses a dwz companion that holds nothing but strings. dwz writes only 32-bit DWARF.
    if (!shared_.dwarf && attribute.form == DW_FORM_GNU_strp_alt) {
        return text_at(shared_strings_, ByteReader({attribute.valp, 4}).read<std::uint32_t>(), kMaxSymbolLength);
    }
    const char* text = dwarf_formstring(&attribute);
    const std::size_t length = text == nullptr ? 0 : strnlen(text, kMaxSymbolLength + 1);
    return length == 0 || length > kMaxSymbolLength ? std::string_view{} : std::string_view{text, length};
}

std::uint64_t number_of(Dwarf_Die& entry, unsigned name, std::uint64_t fallback) {
    Dwarf_Attribute attribute{};
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) == 0 ? value : fallback;
}

void DwarfFile::count_read(std::uint64_t bytes) {
    read_bytes_ += bytes;
    if (read_bytes_ < kMaxResidentBytes) return;
    read_bytes_ = 0;
    file_->release_pages();
    if (shared_file_ != nullptr) shared_file_->release_pages();
}

}  // namespace heaptap
