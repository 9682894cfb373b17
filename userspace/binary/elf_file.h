#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/fd.h"

namespace heaptap {

/// An x86-64 ELF file, which any user may have written. It is read, never mapped: truncation would raise SIGBUS.
/// The const members may be called from several threads at once.
class ElfFile {
  public:
    /// Throws Error, naming the cause, unless `file` is a regular file in 64-bit x86 ELF. `path` is for messages.
    ElfFile(Fd file, std::string path);
    ~ElfFile();

    [[nodiscard]] int fd() const;
    [[nodiscard]] const std::string& path() const;
    [[nodiscard]] const std::optional<std::string>& build_id() const;  // in hex
    [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;
    [[nodiscard]] bool is_go() const;
};

}  // namespace heaptap
