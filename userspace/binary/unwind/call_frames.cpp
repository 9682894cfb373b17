#include "binary/unwind/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <map>

namespace heaptap {
namespace {

// A larger file keeps the rules of its first functions, rather than losing all of them by running out of memory.
constexpr std::size_t kMaxDescriptions = 1'000'000;
constexpr std::uint8_t kValueFormat = 0x0f;  // the rest of an encoding says what the value is relative to

// libdw splits the records, but has no public function that decodes the addresses in them.
std::uint64_t read_value(ByteReader& reader, std::uint8_t encoding) {
    switch (encoding & kValueFormat) {
        case DW_EH_PE_absptr:
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8:
            return reader.read<std::uint64_t>();
        case DW_EH_PE_udata4:
            return reader.read<std::uint32_t>();
        case DW_EH_PE_sdata4:
            return static_cast<std::uint64_t>(reader.read<std::int32_t>());
        case DW_EH_PE_udata2:
            return reader.read<std::uint16_t>();
        case DW_EH_PE_sdata2:
            return static_cast<std::uint64_t>(reader.read<std::int16_t>());
        case DW_EH_PE_uleb128:
            return reader.unsigned_leb();
        case DW_EH_PE_sleb128:
            return static_cast<std::uint64_t>(reader.signed_leb());
        default:
            reader.fail();
            return 0;
    }
}

// `origin` is the address at which the reader's first byte is loaded.
std::uint64_t read_address(ByteReader& reader, std::uint8_t encoding, std::uint64_t origin) {
    const std::uint64_t here = origin + reader.position();
    const int relative_to = encoding & ~kValueFormat;
    if (relative_to != DW_EH_PE_pcrel && relative_to != DW_EH_PE_absptr) reader.fail();
    return read_value(reader, encoding) + (relative_to == DW_EH_PE_pcrel ? here : 0);
}

bool read_augmentation(std::string_view letters, ByteReader data, CommonFrameInfo& common) {
    for (const char letter : letters) {
        if (letter == 'R') {
            common.address_encoding = data.read<std::uint8_t>();
        } else if (letter == 'P') {
            read_value(data, data.read<std::uint8_t>());
        } else if (letter == 'L') {
            data.take(1);
        } else if (letter == 'S') {
            common.signal_frame = true;
        } else if (letter != 'B' && letter != 'G') {  // arm64: the B key for signing, and a tagged stack
            return false;
        }
    }
    return !data.failed();
}

std::optional<CommonFrameInfo> read_common(const Dwarf_CIE& record) {
    const std::string_view letters = record.augmentation;
    CommonFrameInfo common{.instructions = {record.initial_instructions, record.initial_instructions_end},
                           .code_alignment = record.code_alignment_factor,
                           .data_alignment = record.data_alignment_factor,
                           .return_register = record.return_address_register,
                           .has_augmentation_data = !letters.empty()};
    if (letters.empty()) return common;
    const ByteReader data({record.augmentation_data, record.augmentation_data_size});
    return letters[0] == 'z' && read_augmentation(letters.substr(1), data, common) ? std::optional(common)
                                                                                   : std::nullopt;
}

std::optional<AddressRange> locate_eh_frame(const ElfFile& file) {
    if (const Elf64_Shdr* section = file.section(".eh_frame")) {
        return AddressRange{section->sh_addr, section->sh_addr + section->sh_size};
    }
    const Elf64_Phdr* index = file.segment(PT_GNU_EH_FRAME);
    if (index == nullptr) return std::nullopt;
    ByteReader reader(file.loaded_bytes(index->p_vaddr, index->p_filesz));
    reader.take(1);
    const auto encoding = reader.read<std::uint8_t>();
    reader.take(2);
    const std::uint64_t start = read_address(reader, encoding, index->p_vaddr);
    if (reader.failed()) return std::nullopt;
    return AddressRange{start, UINT64_MAX};  // an empty record ends it
}

}  // namespace

CallFrames::CallFrames(const ElfFile& file, const ElfFile* debug_file) : mapping_(file.elf()) {
    if (const auto range = locate_eh_frame(file)) {
        parse(file, file.loaded_bytes(range->start, range->end - range->start), range->start, Format::EhFrame);
    }
    // Both are read, as a Go program describes its C functions in one and its own in the other.
    parse(file, (debug_file != nullptr ? *debug_file : file).debug_bytes("frame"), 0, Format::DebugFrame);
    sort_by_start(descriptions_);
    const auto overlaps = [](const AddressRange& kept, const AddressRange& next) { return next.start < kept.end; };
    descriptions_.erase(std::unique(descriptions_.begin(), descriptions_.end(), overlaps), descriptions_.end());
}

void CallFrames::parse(const ElfFile& file, ByteSpan section, std::uint64_t address, Format format) {
    Elf_Data data{.d_buf = const_cast<std::uint8_t*>(section.data()), .d_size = section.size()};
    std::map<Dwarf_Off, std::uint32_t> common_at;
    Dwarf_CFI_Entry record{};
    Dwarf_Off next = 0;
    for (Dwarf_Off offset = 0; descriptions_.size() < kMaxDescriptions; offset = next) {
        const auto* identity = static_cast<const unsigned char*>(file.header().e_ident);
        if (dwarf_next_cfi(identity, &data, format == Format::EhFrame, offset, &next, &record) != 0) return;
        if (!dwarf_cfi_cie_p(&record)) {
            const auto found = common_at.find(record.fde.CIE_pointer);
            if (found == common_at.end()) continue;
            add_description(file, ByteReader({record.fde.start, record.fde.end}),
                            address + (record.fde.start - section.data()), found->second);
        } else if (const auto common = read_common(record.cie)) {
            common_at.emplace(offset, commons_.size());
            commons_.push_back(*common);
        }
    }
}

void CallFrames::add_description(const ElfFile& file, ByteReader record, std::uint64_t address, std::uint32_t common) {
    const CommonFrameInfo& shared = commons_[common];
    const std::uint64_t start = read_address(record, shared.address_encoding, address);
    const std::uint64_t end = start + read_value(record, shared.address_encoding);
    if (shared.has_augmentation_data) record.take(record.unsigned_leb());
    // The linker leaves the records of discarded functions behind, at address 0.
    if (record.failed() || start == 0 || end <= start) return;
    const Elf64_Phdr* code = file.segment_at(start, PF_X);
    if (code == nullptr || end - code->p_vaddr > code->p_filesz) return;
    descriptions_.push_back({{start, end}, record.rest(), common});
}

}  // namespace heaptap
