#pragma once

#include <elf.h>

#include <cstdint>
#include <ctime>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "elf/bytes.h"

namespace heaptap {

/// An x86-64 ELF file, which any user may have written. It is read, never mapped: truncation would raise SIGBUS.
/// The const members may be called from several threads at once.
class ElfFile {
  public:
    /// Throws Error, naming the cause, unless `file` is a regular file in 64-bit x86 ELF. `path` is for messages.
    ElfFile(Fd file, std::string path);
    ElfFile(const ElfFile&) = delete;
    ElfFile& operator=(const ElfFile&) = delete;
    ~ElfFile() = default;

    [[nodiscard]] int fd() const { return file_.get(); }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::uint64_t size() const { return size_; }
    [[nodiscard]] const std::optional<std::string>& build_id() const { return build_id_; }  // in hex
    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;
    [[nodiscard]] bool is_go() const { return is_go_; }
    /// Whether the file was written to since it was opened. Offsets taken from it are then no longer safe to probe.
    [[nodiscard]] bool changed() const;

    [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
    [[nodiscard]] std::span<const Elf64_Phdr> segments() const { return segments_; }
    [[nodiscard]] const Elf64_Phdr* segment(std::uint32_t type) const;
    /// The loaded segment whose bytes in the file hold `address`, among those that have all of `flags`.
    [[nodiscard]] const Elf64_Phdr* segment_at(std::uint64_t address, std::uint32_t flags = 0) const;
    [[nodiscard]] std::span<const Elf64_Shdr> sections() const { return sections_; }
    /// Null unless the section has contents in this file.
    [[nodiscard]] const Elf64_Shdr* section(std::string_view name) const;
    /// The same for `.debug_SUFFIX`, also under GNU's older name for a compressed one, `.zdebug_SUFFIX`.
    [[nodiscard]] const Elf64_Shdr* debug_section(std::string_view suffix) const;
    /// The value of an entry of the dynamic segment.
    [[nodiscard]] std::optional<std::uint64_t> dynamic(std::int64_t tag) const;

    // Reads yield the bytes that the file had when it was opened, or fail: false, or an empty result.
    [[nodiscard]] bool read_into(std::uint64_t offset, std::span<std::uint8_t> buffer) const;
    [[nodiscard]] ByteBuffer read(std::uint64_t offset, std::uint64_t size, std::uint64_t limit) const;
    /// Up to `size` bytes at a virtual address: fewer where its segment ends.
    [[nodiscard]] ByteBuffer read_loaded(std::uint64_t address, std::uint64_t size) const;

  private:
    void check_header() const;
    void read_segments();
    void read_sections();
    void read_notes(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment);

    Fd file_;
    std::string path_;
    std::uint64_t size_ = 0;
    timespec modified_{};
    Elf64_Ehdr header_{};
    std::vector<Elf64_Phdr> segments_;
    std::vector<Elf64_Shdr> sections_;
    ByteBuffer section_names_;
    std::optional<std::string> build_id_;
    bool is_go_ = false;
};

}  // namespace heaptap
