#include "unwind/call_frames.h"

#include <dwarf.h>

#include <map>

#include "elf/debug_section.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxSectionBytes = 64 * kMebibyte;
constexpr std::size_t kMaxCommons = 100'000;
constexpr std::size_t kMaxDescriptions = 1'000'000;
constexpr std::uint8_t kValueFormat = 0x0f;  // the rest of an encoding says what the value is relative to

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
        } else {
            return false;
        }
    }
    return !data.failed();
}

std::optional<CommonFrameInfo> read_common(ByteReader record) {
    CommonFrameInfo common;
    const auto version = record.read<std::uint8_t>();
    const std::string_view augmentation = record.text();
    if (version >= 4) record.take(2);  // the sizes of an address and of a segment selector
    common.code_alignment = record.unsigned_leb();
    common.data_alignment = record.signed_leb();
    common.return_register = version == 1 ? record.read<std::uint8_t>() : record.unsigned_leb();
    if (!augmentation.empty()) {
        common.has_augmentation_data = true;
        const ByteReader data(record.take(record.unsigned_leb()));
        if (augmentation[0] != 'z' || !read_augmentation(augmentation.substr(1), data, common)) return std::nullopt;
    }
    common.instructions = record.rest();
    return record.failed() ? std::nullopt : std::optional(common);
}

std::optional<AddressRange> locate_eh_frame(const ElfFile& file) {
    if (const Elf64_Shdr* section = file.section(".eh_frame")) {
        return AddressRange{section->sh_addr, section->sh_addr + std::min(section->sh_size, kMaxSectionBytes)};
    }
    const Elf64_Phdr* index = file.segment(PT_GNU_EH_FRAME);
    if (index == nullptr) return std::nullopt;
    const ByteBuffer header = file.read_loaded(index->p_vaddr, 16);
    ByteReader reader(header);
    reader.take(1);
    const auto encoding = reader.read<std::uint8_t>();
    reader.take(2);
    const std::uint64_t start = read_address(reader, encoding, index->p_vaddr);
    if (reader.failed()) return std::nullopt;
    return AddressRange{start, start + kMaxSectionBytes};  // an empty record ends it
}

}  // namespace

CallFrames::CallFrames(const ElfFile& file) {
    if (const auto range = locate_eh_frame(file)) {
        eh_frame_ = file.read_loaded(range->start, range->end - range->start);
        parse(file, eh_frame_, range->start, Format::EhFrame);
    }
    // Both are read, as a Go program describes its C functions in one and its own in the other.
    if (const auto section = DebugSection::find(file, "frame"); section && section->size() <= kMaxSectionBytes) {
        debug_frame_.resize(section->size());
        if (section->read_into(debug_frame_)) parse(file, debug_frame_, 0, Format::DebugFrame);
    }
    sort_by_start(descriptions_);
    const auto overlaps = [](const AddressRange& kept, const AddressRange& next) { return next.start < kept.end; };
    descriptions_.erase(std::unique(descriptions_.begin(), descriptions_.end(), overlaps), descriptions_.end());
}

void CallFrames::parse(const ElfFile& file, ByteSpan section, std::uint64_t address, Format format) {
    const std::uint32_t common_mark = format == Format::EhFrame ? 0 : UINT32_MAX;
    std::map<std::uint64_t, std::uint32_t> common_at;
    ByteReader reader(section);
    while (commons_.size() < kMaxCommons && descriptions_.size() < kMaxDescriptions) {
        const std::uint64_t record_offset = reader.position();
        const auto length = reader.read<std::uint32_t>();
        const std::uint64_t body_offset = reader.position();
        ByteReader record(reader.take(length));
        const auto link = record.read<std::uint32_t>();
        if (record.failed()) return;
        if (link != common_mark) {
            const auto found = common_at.find(format == Format::EhFrame ? body_offset - link : link);
            if (found != common_at.end()) add_description(file, record, address + body_offset, found->second);
        } else if (const auto common = read_common(record)) {
            common_at.emplace(record_offset, commons_.size());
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
