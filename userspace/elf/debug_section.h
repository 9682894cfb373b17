#pragma once

#include <optional>

#include "elf/elf_file.h"

namespace heaptap {

/// A `.debug_` section, which may be compressed with zlib: by the ELF standard, or under GNU's older `.zdebug_` name.
class DebugSection {
  public:
    /// `suffix` is the name after `.debug_`. Nothing if the section is absent, or claims an implausible size.
    static std::optional<DebugSection> find(const ElfFile& file, std::string_view suffix);

    /// After decompression.
    [[nodiscard]] std::uint64_t size() const { return size_; }
    /// Fills `buffer`, which has `size()` bytes.
    [[nodiscard]] bool read_into(std::span<std::uint8_t> buffer) const;

  private:
    DebugSection(const ElfFile& file, const Elf64_Shdr& header);
    void expect_compressed(std::uint64_t header_size, std::uint64_t size);

    const ElfFile* file_;
    std::uint64_t offset_;
    std::uint64_t stored_size_;
    std::uint64_t size_;
    bool compressed_ = false;
};

}  // namespace heaptap
