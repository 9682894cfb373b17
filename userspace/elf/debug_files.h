// Finds the separate files that hold a program's debug data. Only regular files are ever opened for reading.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "elf/elf_file.h"

namespace heaptap {

struct DebugSearch {
    Fd root;  // the traced process's root folder, if known; searched before heaptap's own
    std::vector<std::string>
        directories;  // further folders, laid out like /usr/lib/debug or holding the files directly
};

/// The debug file of a stripped `file`, by build id or by `.gnu_debuglink`. Null unless one is found that matches.
std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file, const DebugSearch& search);

/// The file into which dwz moved the DWARF that `file` shares with others. Null unless one is found that matches.
std::shared_ptr<const ElfFile> find_shared_debug_file(const ElfFile& file, const DebugSearch& search);

/// Looks in each folder for `.build-id/xx/rest.debug`, then at the files lying in it, and prefers a file with DWARF to
/// one with symbols to a stripped one. Null if none has this id, which is in hex. The result suits a Symbolizer.
std::shared_ptr<const ElfFile> find_by_build_id(const std::string& build_id,
                                                const std::vector<std::string>& directories);

}  // namespace heaptap
