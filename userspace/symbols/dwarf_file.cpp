#include "symbols/dwarf_file.h"

#include <dwarf.h>
#include <gelf.h>

#include "symbols/function_symbols.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxResidentBytes = 32 * kMebibyte;

// libdw decompresses every section that it knows. In libc's debug file, those that name nothing are a sixth of all.
void hide_unused_sections(const ElfFile& file) {
    for (const char* suffix : {"loc", "loclists", "macro", "macinfo", "aranges", "pubnames", "types"}) {
        const Elf64_Shdr* section = file.debug_section(suffix);
        if (section == nullptr) continue;
        Elf64_Shdr hidden = *section;
        hidden.sh_type = SHT_NOBITS;
        gelf_update_shdr(elf_getscn(file.elf().get(), section - file.sections().data()), &hidden);
    }
}

// libdw would pass over a section that it has no memory for, and the names would be missing without a reason.
void decompress_used_sections(const ElfFile& file) {
    for (const char* suffix :
         {"info", "abbrev", "str", "line", "line_str", "ranges", "rnglists", "addr", "str_offsets"}) {
        std::ignore = file.debug_bytes(suffix);
    }
}

__attribute__((noreturn)) void on_libdw_out_of_memory() { throw std::bad_alloc(); }

}  // namespace

DwarfFile::Handle DwarfFile::open(const ElfFile* file) {
    if (file == nullptr) return {nullptr, dwarf_end};
    hide_unused_sections(*file);
    decompress_used_sections(*file);
    Handle dwarf(dwarf_begin_elf(file->elf().get(), DWARF_C_READ, nullptr), dwarf_end);
    if (dwarf) dwarf_new_oom_handler(dwarf.get(), on_libdw_out_of_memory);
    file->release_pages();
    return dwarf;
}

DwarfFile::DwarfFile(const ElfFile& file, const ElfFile* shared)
    : file_(&file),
      shared_file_(shared),
      shared_dwarf_(open(shared)),
      dwarf_(open(&file)),
      line_sections_{file.debug_bytes("line"), file.debug_bytes("str"), file.debug_bytes("line_str")},
      shared_strings_(shared == nullptr ? ByteSpan() : shared->debug_bytes("str")) {
    if (dwarf_ && shared_dwarf_) dwarf_setalt(dwarf_.get(), shared_dwarf_.get());
}

std::string_view DwarfFile::text_of(Dwarf_Die& entry, unsigned attribute_name) const {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&entry, attribute_name, &attribute) == nullptr) return {};
    // libdw 0.188 refuses a dwz companion that holds nothing but strings. dwz writes only 32-bit DWARF.
    if (!shared_dwarf_ && attribute.form == DW_FORM_GNU_strp_alt) {
        return text_at(shared_strings_, ByteReader({attribute.valp, 4}).read<std::uint32_t>(), kMaxSymbolLength);
    }
    const char* text = dwarf_formstring(&attribute);
    const std::size_t length = text == nullptr ? 0 : strnlen(text, kMaxSymbolLength + 1);
    return length == 0 || length > kMaxSymbolLength ? std::string_view{} : std::string_view{text, length};
}

void DwarfFile::count_read(std::uint64_t bytes) {
    read_bytes_ += bytes;
    if (read_bytes_ < kMaxResidentBytes) return;
    read_bytes_ = 0;
    file_->release_pages();
    if (shared_file_ != nullptr) shared_file_->release_pages();
}

}  // namespace heaptap
