#include "symbols/dwarf_image.h"

#include <array>

#include "elf/debug_section.h"

namespace heaptap {
namespace {

constexpr std::array<std::string_view, 9> kSuffixes = {"info",   "abbrev",   "str",  "line",       "line_str",
                                                       "ranges", "rnglists", "addr", "str_offsets"};
constexpr std::uint64_t kMaxImageBytes = 512 * kMebibyte;
constexpr std::uint64_t kMaxAbbreviationBytes = 16 * kMebibyte;  // libdw needs many times this to hold them
constexpr std::size_t kMaxUnits = 100'000;
constexpr std::uint64_t kHeaderBytes = 4096;  // the ELF header, the section headers and their names

// Zeros follow each section, so that its last string ends even if the file does not end it.
std::uint64_t padded(std::uint64_t size) { return (size + 32) & ~std::uint64_t{15}; }

void write_headers(ByteBuffer& image, Elf64_Ehdr header, std::vector<Elf64_Shdr> sections, const std::string& names) {
    const std::uint64_t names_offset = sizeof header + (sections.size() + 1) * sizeof(Elf64_Shdr);
    sections.push_back({.sh_type = SHT_STRTAB, .sh_offset = names_offset, .sh_size = names.size()});
    header.e_phoff = 0;
    header.e_phnum = 0;
    header.e_shoff = sizeof header;
    header.e_shnum = sections.size();
    header.e_shstrndx = sections.size() - 1;
    std::memcpy(image.data(), &header, sizeof header);
    std::memcpy(image.data() + header.e_shoff, sections.data(), sections.size() * sizeof(Elf64_Shdr));
    std::copy(names.begin(), names.end(), image.data() + names_offset);
}

// To follow one reference, libdw sets up every unit before it.
bool has_too_many_units(Dwarf* dwarf) {
    std::size_t count = 0;
    for (Dwarf_Off offset = 0; dwarf_nextcu(dwarf, offset, &offset, nullptr, nullptr, nullptr, nullptr) == 0;) {
        if (++count > kMaxUnits) return true;
    }
    return false;
}

}  // namespace

DwarfImage::DwarfImage(const ElfFile& file, DwarfImage* shared) : shared_(shared) {
    static const bool libelf_ready = elf_version(EV_CURRENT) != EV_NONE;
    if (libelf_ready && copy_sections(file)) {
        elf_.reset(elf_memory(reinterpret_cast<char*>(image_.data()), image_.size()));
        reopen();
    }
    if (dwarf_ && !has_too_many_units(dwarf())) return;
    dwarf_.reset();
    elf_.reset();
    sections_.clear();
    image_ = ByteBuffer();
}

bool DwarfImage::copy_sections(const ElfFile& file) {
    std::map<std::string_view, DebugSection> found;
    std::uint64_t total = kHeaderBytes;
    for (const std::string_view suffix : kSuffixes) {
        const auto section = DebugSection::find(file, suffix);
        if (!section) continue;
        if (section->size() > (suffix == "abbrev" ? kMaxAbbreviationBytes : kMaxImageBytes)) return false;
        total += padded(section->size());
        found.emplace(suffix, *section);
    }
    if (found.empty() || total > kMaxImageBytes) return false;

    image_.resize(total);
    std::vector<Elf64_Shdr> headers(1);
    std::string names(1, '\0');
    std::uint64_t offset = kHeaderBytes;
    const auto add_header = [&](std::string_view suffix, std::uint64_t start, std::uint64_t size) {
        const auto name = static_cast<Elf64_Word>(names.size());
        headers.push_back({.sh_name = name, .sh_type = SHT_PROGBITS, .sh_offset = start, .sh_size = size});
        names.append(".debug_").append(suffix).push_back('\0');
    };
    for (const auto& [suffix, section] : found) {
        const std::span<std::uint8_t> contents(image_.data() + offset, section.size());
        if (!section.read_into(contents)) return false;
        sections_.emplace(suffix, contents);
        add_header(suffix, offset, section.size());
        offset += padded(section.size());
    }
    // A dwz companion may hold nothing but strings, and libdw refuses a file without units or lines.
    if (!found.contains("line")) add_header("line", total - 1, 1);
    write_headers(image_, file.header(), std::move(headers), names);
    return true;
}

ByteSpan DwarfImage::section(std::string_view suffix) const {
    const auto found = sections_.find(suffix);
    return found == sections_.end() ? ByteSpan{} : found->second;
}

void DwarfImage::reopen() {
    dwarf_.reset();
    if (!elf_) return;
    if (shared_ != nullptr) shared_->reopen();
    dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
    if (dwarf_ && shared_ != nullptr && shared_->dwarf() != nullptr) dwarf_setalt(dwarf(), shared_->dwarf());
}

}  // namespace heaptap
