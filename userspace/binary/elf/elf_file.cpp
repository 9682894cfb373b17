#include "binary/elf/elf_file.h"

#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/error.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxBuildIdBytes = 64;

}  // namespace

ElfFile::ElfFile(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
    struct stat status {};
    if (fstat(fd(), &status) != 0) throw Error("cannot read {}: {}", path_, errno_text());
    if (!S_ISREG(status.st_mode)) throw Error("{} is not a regular file", path_);
    elf_version(EV_CURRENT);
    adopt(elf_begin(fd(), ELF_C_READ_MMAP, nullptr));
}

ElfFile::ElfFile(ByteBuffer contents, std::string path) : path_(std::move(path)) {
    ByteBuffer& kept = (*buffers_)[SHN_UNDEF] = std::move(contents);
    elf_version(EV_CURRENT);
    adopt(elf_memory(reinterpret_cast<char*>(kept.data()), kept.size()));
}

void ElfFile::adopt(Elf* elf) {
    elf_.reset(elf, [buffers = buffers_](Elf* ended) { elf_end(ended); });
    if (!elf_) throw Error("{} has a damaged ELF header", path_);
    // Without the descriptor, libelf cannot fall back to reading the whole file into memory if mmap failed.
    elf_cntl(elf_.get(), ELF_C_FDDONE);
    std::size_t size = 0;
    const auto* start = reinterpret_cast<const std::uint8_t*>(elf_rawfile(elf_.get(), &size));
    if (start == nullptr) throw Error("{} cannot be mapped", path_);
    image_ = {start, size};

    if (size < SELFMAG || std::memcmp(start, ELFMAG, SELFMAG) != 0) throw Error("{} is not an ELF file", path_);
    if (size > EI_CLASS && image_[EI_CLASS] == ELFCLASS32) {
        throw Error("{} is a 32-bit program; heaptap traces only 64-bit programs", path_);
    }
    if (elf64_getehdr(elf_.get()) == nullptr) throw Error("{} has a damaged ELF header", path_);
    read_segments();
    read_sections();
    for (const Elf64_Phdr& notes : segments_) {
        if (notes.p_type == PT_NOTE) read_notes(notes.p_offset, notes.p_filesz, notes.p_align);
    }
    if (const Elf64_Shdr* notes = section(".note.gnu.build-id")) read_notes(notes->sh_offset, notes->sh_size, 4);
    is_go_ = is_go_ || section(".go.buildinfo") != nullptr || section(".gopclntab") != nullptr;
}

void ElfFile::read_segments() {
    if (header().e_phnum == 0) return;  // as in the shared debug files that dwz makes
    const Elf64_Phdr* first = elf64_getphdr(elf_.get());
    std::size_t count = 0;
    if (first == nullptr || elf_getphdrnum(elf_.get(), &count) != 0)
        throw Error("{} has damaged program headers", path_);
    // Copied, because a file may have them at an offset that is not aligned.
    segments_.resize(count);
    std::memcpy(segments_.data(), static_cast<const void*>(first), std::span(segments_).size_bytes());
}

// A program runs without its section headers, so damage to them is no error.
void ElfFile::read_sections() {
    if (elf_getshdrstrndx(elf_.get(), &section_names_) != 0) return;
    for (GElf_Shdr header{}; gelf_getshdr(elf_getscn(elf_.get(), sections_.size()), &header) != nullptr;) {
        sections_.push_back(header);
    }
}

void ElfFile::read_notes(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment) {
    Elf_Data* notes = elf_getdata_rawchunk(elf_.get(), static_cast<std::int64_t>(offset), size,
                                           alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note{};
    std::size_t owner_at = 0;
    std::size_t value_at = 0;
    for (std::size_t next = 0; (next = gelf_getnote(notes, next, &note, &owner_at, &value_at)) != 0;) {
        const ByteSpan all(static_cast<const std::uint8_t*>(notes->d_buf), notes->d_size);
        const std::string_view owner = text_at(all.subspan(owner_at, note.n_namesz), 0);
        if (owner == "Go") is_go_ = true;
        if (owner == "GNU" && note.n_type == NT_GNU_BUILD_ID && note.n_descsz != 0 &&
            note.n_descsz <= kMaxBuildIdBytes) {
            build_id_ = to_hex(all.subspan(value_at, note.n_descsz));
        }
    }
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
        const char* its_name = elf_strptr(elf_.get(), section_names_, candidate.sh_name);
        if (its_name != nullptr && its_name == name) return &candidate;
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
    for (ByteReader reader(bytes(table->p_offset, table->p_filesz));;) {
        const auto entry = reader.read<Elf64_Dyn>();
        if (entry.d_tag == DT_NULL) return std::nullopt;
        if (entry.d_tag == tag) return entry.d_un.d_val;
    }
}

ByteSpan ElfFile::bytes(std::uint64_t offset, std::uint64_t size) const {
    return offset <= image_.size() && size <= image_.size() - offset ? image_.subspan(offset, size) : ByteSpan();
}

ByteSpan ElfFile::loaded_bytes(std::uint64_t address, std::uint64_t size) const {
    const Elf64_Phdr* load = segment_at(address);
    if (load == nullptr) return {};
    const std::uint64_t skipped = address - load->p_vaddr;
    return bytes(load->p_offset + skipped, std::min(size, load->p_filesz - skipped));
}

// libelf supports zstd only from 0.189.
ByteSpan ElfFile::decompress_zstd(const Elf64_Shdr& section) const {
    constexpr Elf64_Word kZstd = 2;
    constexpr std::uint64_t kMaxBytes = 1024 * kMebibyte;
    ByteReader reader(bytes(section.sh_offset, section.sh_size));
    const auto packed = reader.read<Elf64_Chdr>();
    if ((section.sh_flags & SHF_COMPRESSED) == 0 || packed.ch_type != kZstd || packed.ch_size > kMaxBytes) return {};
    const auto [entry, is_new] = buffers_->try_emplace(&section - sections_.data(), packed.ch_size);
    ByteBuffer& plain = entry->second;
    if (is_new &&
        ZSTD_decompress(plain.data(), plain.size(), reader.rest().data(), reader.rest().size()) != plain.size())
        plain = {};
    return plain;
}

ByteSpan ElfFile::debug_bytes(std::string_view suffix) const {
    const Elf64_Shdr* header = debug_section(suffix);
    if (header == nullptr) return {};
    if (const ByteSpan plain = decompress_zstd(*header); !plain.empty()) return plain;
    Elf_Scn* contents = elf_getscn(elf_.get(), header - sections_.data());
    // Both calls fail harmlessly on a section that is uncompressed, or already decompressed.
    errno = 0;
    if (section(std::string(".zdebug_").append(suffix)) == header) elf_compress_gnu(contents, 0, 0);
    elf_compress(contents, 0, 0);
    if (errno == ENOMEM) throw std::bad_alloc();
    const Elf_Data* data = elf_getdata(contents, nullptr);
    if (data == nullptr || data->d_buf == nullptr || data->d_type == ELF_T_CHDR) return {};
    return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

bool ElfFile::read_into(std::uint64_t offset, std::span<std::uint8_t> buffer) const {
    return std::ranges::copy(bytes(offset, buffer.size()), buffer.begin()).out == buffer.end();
}

ByteBuffer ElfFile::read_loaded(std::uint64_t address, std::uint64_t size) const {
    const ByteSpan found = loaded_bytes(address, size);
    return {found.begin(), found.end()};
}

void ElfFile::release_pages() const {
    if (file_) madvise(const_cast<std::uint8_t*>(image_.data()), image_.size(), MADV_DONTNEED);
}

}  // namespace heaptap
