#include "system/helper/elf_outline.h"

#include <elf.h>
#include <unistd.h>
#include <zlib.h>

#include "base/bytes.h"
#include "system/process/mappings.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxOutlinedHeaders = 4096;
constexpr std::size_t kMaxOutlinedBytes = 64 << 10;  // of one section or segment
constexpr std::size_t kMaxCoreNoteBytes = 16 * kMebibyte;
constexpr std::size_t kMaxNotesRead = 1 << 18;

/// Returns fewer bytes at the end of the file.
ByteBuffer read_piece(int file, std::uint64_t offset, std::uint64_t size, std::size_t limit = kMaxOutlinedBytes) {
    ByteBuffer bytes(std::min<std::uint64_t>(size, limit));
    bytes.resize(std::max<ssize_t>(pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)), 0));
    return bytes;
}

template <typename Record>
std::vector<Record> read_records(int file, std::uint64_t offset, std::size_t count) {
    std::vector<Record> records(std::min(count, kMaxOutlinedHeaders));
    const ssize_t size = pread(file, records.data(), records.size() * sizeof(Record), static_cast<off_t>(offset));
    records.resize(std::max<ssize_t>(size, 0) / sizeof(Record));
    return records;
}

std::optional<Elf64_Ehdr> read_elf_header(int file) {
    const std::vector<Elf64_Ehdr> header = read_records<Elf64_Ehdr>(file, 0, 1);
    const bool is_elf = !header.empty() && std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) == 0 &&
                        header[0].e_ident[EI_CLASS] == ELFCLASS64;
    return is_elf ? std::optional(header[0]) : std::nullopt;
}

struct WantedNote {
    std::string_view owner;
    std::uint32_t type;
    std::size_t max_bytes;
};
constexpr WantedNote kBuildIdNote{"GNU", NT_GNU_BUILD_ID, 256};
constexpr WantedNote kFileListNote{"CORE", NT_FILE, kMaxCoreNoteBytes};

/// The body of the first `wanted` note in the given range. Each note examined decrements `allowance`.
ByteBuffer find_note(int file, std::uint64_t offset, std::uint64_t size, const WantedNote& wanted,
                     std::size_t& allowance) {
    const auto padded = [](std::uint64_t bytes) { return (bytes + 3) / 4 * 4; };
    for (std::uint64_t done = 0; done < size && allowance > 0; allowance--) {
        const std::vector<Elf64_Nhdr> note = read_records<Elf64_Nhdr>(file, offset + done, 1);
        if (note.empty()) break;
        const std::uint64_t owner = offset + done + sizeof(Elf64_Nhdr);
        if (note[0].n_type == wanted.type && text_at(read_piece(file, owner, note[0].n_namesz, 8), 0) == wanted.owner)
            return read_piece(file, owner + padded(note[0].n_namesz), note[0].n_descsz, wanted.max_bytes);
        done += sizeof(Elf64_Nhdr) + padded(note[0].n_namesz) + padded(note[0].n_descsz);
    }
    return {};
}

ByteBuffer find_note_in_segments(int file, const Elf64_Ehdr& header, const WantedNote& wanted) {
    std::size_t allowance = kMaxNotesRead;
    for (const Elf64_Phdr& segment : read_records<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
        if (segment.p_type != PT_NOTE) continue;
        if (ByteBuffer body = find_note(file, segment.p_offset, segment.p_filesz, wanted, allowance); !body.empty())
            return body;
    }
    return {};
}

void outline_sections(int file, const Elf64_Ehdr& header, ElfOutline& outline) {
    const std::vector<Elf64_Shdr> sections = read_records<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
    if (header.e_shstrndx >= sections.size()) return;
    const Elf64_Shdr& strings = sections[header.e_shstrndx];
    const ByteBuffer names = read_piece(file, strings.sh_offset, strings.sh_size);
    std::size_t allowance = kMaxNotesRead;
    for (const Elf64_Shdr& section : sections) {
        const std::string_view name = text_at(names, section.sh_name);
        outline.has_address_table |= name.ends_with("debug_addr");
        outline.has_split_units |= name.ends_with("debug_info.dwo");
        if (section.sh_type == SHT_NOTE && outline.build_id.empty())
            outline.build_id = to_hex(find_note(file, section.sh_offset, section.sh_size, kBuildIdNote, allowance));
        if (name != ".gnu_debuglink" && name != ".gnu_debugaltlink") continue;
        const ByteBuffer link = read_piece(file, section.sh_offset, section.sh_size, PATH_MAX + kBuildIdNote.max_bytes);
        ByteReader reader(link);
        const std::string_view path = reader.text();
        if (name == ".gnu_debugaltlink") {
            outline.shared_build_id = to_hex(reader.rest());
        } else {
            reader.align(4);
            outline.link_name = path;
            outline.link_checksum = reader.read<std::uint32_t>();
        }
    }
}

}  // namespace

std::optional<ElfOutline> read_outline(int file) {
    const std::optional<Elf64_Ehdr> header = read_elf_header(file);
    if (!header || (header->e_type != ET_EXEC && header->e_type != ET_DYN && header->e_type != ET_REL))
        return std::nullopt;
    ElfOutline outline;
    outline_sections(file, *header, outline);
    if (outline.build_id.empty()) outline.build_id = to_hex(find_note_in_segments(file, *header, kBuildIdNote));
    return outline;
}

std::uint32_t checksum_of_file(int file) {
    uLong checksum = 0;
    for (std::uint64_t offset = 0;;) {
        const ByteBuffer piece = read_piece(file, offset, UINT64_MAX);
        if (piece.empty()) return checksum;
        checksum = crc32_z(checksum, piece.data(), piece.size());
        offset += piece.size();
    }
}

std::set<std::string> files_listed_in_core(int core) {
    const std::optional<Elf64_Ehdr> header = read_elf_header(core);
    const ByteBuffer list = header ? find_note_in_segments(core, *header, kFileListNote) : ByteBuffer();
    // NT_FILE holds a count, a page size, three numbers per mapping, and then the paths.
    ByteReader reader(list);
    const std::uint64_t count = std::min<std::uint64_t>(reader.read<std::uint64_t>(), list.size());
    reader.take((1 + 3 * count) * sizeof(std::uint64_t));
    std::set<std::string> paths;
    while (!reader.at_end() && !reader.failed()) paths.insert(without_deleted_mark(reader.text()));
    return paths;
}

}  // namespace heaptap
