#pragma once

#include <libelf.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/fd.h"

namespace heaptap {

/// A 64-bit ELF file, mapped by libelf. Use it on a user's file only in a helper process: truncating the file raises
/// SIGBUS, and its sections may take any amount of memory. Not thread-safe.
class ElfFile {
  public:
    /// Throws Error, naming the cause, unless `file` is a regular file in 64-bit ELF. `path` is for messages.
    ElfFile(Fd file, std::string path);
    /// An ELF image in memory, without a descriptor.
    ElfFile(ByteBuffer contents, std::string path);

    [[nodiscard]] int fd() const { return file_.get(); }
    /// Holding this pointer keeps every ByteSpan of this file valid.
    [[nodiscard]] const std::shared_ptr<Elf>& elf() const { return elf_; }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] std::uint64_t size() const { return image_.size(); }
    [[nodiscard]] const std::optional<std::string>& build_id() const { return build_id_; }  // in hex
    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;
    [[nodiscard]] bool is_go() const { return is_go_; }

    [[nodiscard]] const Elf64_Ehdr& header() const { return *elf64_getehdr(elf_.get()); }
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

    /// Empty unless the whole range lies in the file.
    [[nodiscard]] ByteSpan bytes(std::uint64_t offset, std::uint64_t size) const;
    /// Up to `size` bytes at a virtual address: fewer where its segment ends.
    [[nodiscard]] ByteSpan loaded_bytes(std::uint64_t address, std::uint64_t size) const;
    /// What a debug section holds, decompressed. Empty if it is absent or damaged. Throws std::bad_alloc.
    [[nodiscard]] ByteSpan debug_bytes(std::string_view suffix) const;
    /// Copying versions of `bytes` and `loaded_bytes`.
    [[nodiscard]] bool read_into(std::uint64_t offset, std::span<std::uint8_t> buffer) const;
    [[nodiscard]] ByteBuffer read_loaded(std::uint64_t address, std::uint64_t size) const;

    /// Takes the pages read so far out of this process's RSS. They stay in the page cache, and every span stays valid.
    void release_pages() const;

  private:
    /// Decompressed or in-memory contents, by section index. They live as long as `elf_`.
    using Buffers = std::map<std::size_t, ByteBuffer>;

    void adopt(Elf* elf);
    [[nodiscard]] ByteSpan decompress_zstd(const Elf64_Shdr& section) const;
    void read_segments();
    void read_sections();
    void read_notes(std::uint64_t offset, std::uint64_t size, std::uint64_t alignment);

    Fd file_;
    std::string path_;
    std::shared_ptr<Buffers> buffers_ = std::make_shared<Buffers>();
    std::shared_ptr<Elf> elf_;
    ByteSpan image_;
    std::vector<Elf64_Phdr> segments_;
    std::vector<Elf64_Shdr> sections_;
    std::size_t section_names_ = 0;  // the index of the section name table
    std::optional<std::string> build_id_;
    bool is_go_ = false;
};

}  // namespace heaptap
