#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/debug_files.h"
#include "elf/elf_file.h"

namespace heaptap {

struct SourceFrame {
    std::optional<std::string> function;  // demangled
    std::optional<std::string> file;
    std::optional<std::uint32_t> line;
};

struct SourceLocation {
    std::vector<SourceFrame> frames;                // innermost first, and at least one; all but the last are inlined
    std::optional<std::uint64_t> function_address;  // from the symbols, or else from the unwind data
};

/// Names the addresses of one ELF file. Not thread-safe. Damaged data yields fewer names, never an error.
class Symbolizer {
  public:
    /// Quick. Opens the separate debug file at once, while the process's root still exists, and reads it on first use.
    Symbolizer(std::shared_ptr<const ElfFile> file, const DebugSearch& search);
    Symbolizer(Symbolizer&& other) noexcept;
    Symbolizer& operator=(Symbolizer&& other) noexcept;
    ~Symbolizer();

    /// `address` is an ELF virtual address.
    SourceLocation locate(std::uint64_t address);
    /// Frees the parsed debug data, which the next `locate` reads again. Keeps it if the file has changed since.
    void release_memory();

  private:
    class Loaded;

    std::shared_ptr<const ElfFile> file_;
    std::shared_ptr<const ElfFile> debug_file_;  // file_ itself if there is no separate one
    std::shared_ptr<const ElfFile> shared_debug_file_;
    std::unique_ptr<Loaded> loaded_;
    bool dwarf_too_slow_ = false;
};

}  // namespace heaptap
