#include "elf/elf_file.h"

#include <sys/stat.h>

#include "base/error.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxSegments = 256;
constexpr std::size_t kMaxSections = 1024;
constexpr std::uint64_t kMaxSmallTable = std::uint64_t{64} * 1024;  // notes, section names, the dynamic segment
constexpr std::size_t kMaxBuildIdBytes = 64;

template <typename Record>
std::vector<Record> read_records(const ElfFile& file, std::uint64_t offset, std::size_t count) {
    std::vector<Record> records(count);
    if (!file.read_into(offset, {reinterpret_cast<std::uint8_t*>(records.data()), count * sizeof(Record)})) return {};
    return records;
}

}  // namespace

ElfFile::ElfFile(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
    struct stat status {};
    if (fstat(fd(), &status) != 0) throw Error("cannot read {}: {}", path_, errno_text());
    if (!S_ISREG(status.st_mode)) throw Error("{} is not a regular file", path_);
    size_ = static_cast<std::uint64_t>(status.st_size);
    modified_ = status.st_mtim;
    if (pread(fd(), &header_, sizeof header_, 0) < 0) throw Error("cannot read {}: {}", path_, errno_text());
    check_header();
    read_segments();
    read_sections();
    for (const Elf64_Phdr& notes : segments_) {
        if (notes.p_type == PT_NOTE) read_notes(notes.p_offset, notes.p_filesz, notes.p_align);
    }
    if (const Elf64_Shdr* notes = section(".note.gnu.build-id")) read_notes(notes->sh_offset, notes->sh_size, 4);
    is_go_ = is_go_ || section(".go.buildinfo") != nullptr || section(".gopclntab") != nullptr;
}

void ElfFile::check_header() const {
    if (std::memcmp(header_.e_ident, ELFMAG, SELFMAG) != 0) throw Error("{} is not an ELF file", path_);
    if (header_.e_ident[EI_CLASS] == ELFCLASS32) {
        throw Error("{} is a 32-bit program; heaptap traces only 64-bit x86 programs", path_);
    }
    if (size_ < sizeof header_ || header_.e_ident[EI_CLASS] != ELFCLASS64) {
        throw Error("{} has a damaged ELF header", path_);
    }
    if (header_.e_ident[EI_DATA] != ELFDATA2LSB || header_.e_machine != EM_X86_64) {
        throw Error("{} is built for another machine (ELF machine {}); heaptap traces only 64-bit x86 programs", path_,
                    header_.e_machine);
    }
}

void ElfFile::read_segments() {
    if (header_.e_phnum == 0) return;  // as in the shared debug files that dwz makes
    if (header_.e_phentsize == sizeof(Elf64_Phdr) && header_.e_phnum <= kMaxSegments) {
        segments_ = read_records<Elf64_Phdr>(*this, header_.e_phoff, header_.e_phnum);
    }
    if (segments_.empty()) throw Error("{} has damaged program headers, or more than {}", path_, kMaxSegments);
}

// A program runs without its section headers, so damage to them is no error.
void ElfFile::read_sections() {
    if (header_.e_shentsize != sizeof(Elf64_Shdr) || header_.e_shnum > kMaxSections) return;
    sections_ = read_records<Elf64_Shdr>(*this, header_.e_shoff, header_.e_shnum);
    if (header_.e_shstrndx >= sections_.size()) return;
    const Elf64_Shdr& names = sections_[header_.e_shstrndx];
    section_names_ = read(names.sh_offset, names.sh_size, kMaxSmallTable);
}

void ElfFile::read_notes(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment) {
    const ByteBuffer notes = read(offset, size, kMaxSmallTable);
    const std::size_t padding = alignment == 8 ? 8 : 4;
    for (ByteReader reader(notes); !reader.at_end(); reader.align(padding)) {
        const auto note = reader.read<Elf64_Nhdr>();
        const std::string_view owner = text_at(reader.take(note.n_namesz), 0);
        reader.align(padding);
        const ByteSpan value = reader.take(note.n_descsz);
        if (owner == "Go") is_go_ = true;
        if (owner == "GNU" && note.n_type == NT_GNU_BUILD_ID && !value.empty() && value.size() <= kMaxBuildIdBytes) {
            build_id_ = to_hex(value);
        }
    }
}

bool ElfFile::changed() const {
    struct stat status {};
    return fstat(fd(), &status) != 0 || static_cast<std::uint64_t>(status.st_size) != size_ ||
           status.st_mtim.tv_sec != modified_.tv_sec || status.st_mtim.tv_nsec != modified_.tv_nsec;
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t file_offset) const {
    for (const Elf64_Phdr& load : segments_) {
        if (load.p_type == PT_LOAD && file_offset >= load.p_offset && file_offset - load.p_offset < load.p_filesz) {
            return load.p_vaddr + (file_offset - load.p_offset);
        }
    }
    return std::nullopt;
}

const Elf64_Phdr* ElfFile::segment(std::uint32_t type) const {
    const auto found = std::find_if(segments_.begin(), segments_.end(),
                                    [&](const Elf64_Phdr& candidate) { return candidate.p_type == type; });
    return found == segments_.end() ? nullptr : &*found;
}

const Elf64_Phdr* ElfFile::segment_at(std::uint64_t address, std::uint32_t flags) const {
    for (const Elf64_Phdr& load : segments_) {
        if (load.p_type != PT_LOAD || (load.p_flags & flags) != flags) continue;
        if (address >= load.p_vaddr && address - load.p_vaddr < load.p_filesz) return &load;
    }
    return nullptr;
}

const Elf64_Shdr* ElfFile::section(std::string_view name) const {
    for (const Elf64_Shdr& candidate : sections_) {
        if (candidate.sh_type == SHT_NOBITS || candidate.sh_size == 0) continue;
        if (text_at(section_names_, candidate.sh_name, name.size()) == name) return &candidate;
    }
    return nullptr;
}

const Elf64_Shdr* ElfFile::debug_section(std::string_view suffix) const {
    const Elf64_Shdr* standard = section(std::string(".debug_").append(suffix));
    return standard != nullptr ? standard : section(std::string(".zdebug_").append(suffix));
}

std::optional<std::uint64_t> ElfFile::dynamic(std::int64_t tag) const {
    const Elf64_Phdr* table = segment(PT_DYNAMIC);
    if (table == nullptr) return std::nullopt;
    const ByteBuffer entries = read(table->p_offset, table->p_filesz, kMaxSmallTable);
    for (ByteReader reader(entries);;) {
        const auto entry = reader.read<Elf64_Dyn>();
        if (entry.d_tag == DT_NULL) return std::nullopt;
        if (entry.d_tag == tag) return entry.d_un.d_val;
    }
}

bool ElfFile::read_into(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
    if (offset > size_ || buffer.size() > size_ - offset) return false;
    for (std::size_t done = 0; done < buffer.size();) {
        const ssize_t count =
            pread(fd(), buffer.data() + done, buffer.size() - done, static_cast<off_t>(offset + done));
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return false;
        done += static_cast<std::size_t>(count);
    }
    return !changed();
}

ByteBuffer ElfFile::read(std::uint64_t offset, std::uint64_t size, std::uint64_t limit) const {
    if (size > std::min(limit, size_)) return {};
    return read_records<std::uint8_t>(*this, offset, size);
}

ByteBuffer ElfFile::read_loaded(std::uint64_t address, std::uint64_t size) const {
    const Elf64_Phdr* load = segment_at(address);
    if (load == nullptr) return {};
    const std::uint64_t skipped = address - load->p_vaddr;
    return read(load->p_offset + skipped, std::min(size, load->p_filesz - skipped), size);
}

}  // namespace heaptap
