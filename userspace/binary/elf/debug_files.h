// Finds the separate files that hold a program's debug data.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/untrusted_path.h"
#include "binary/elf/elf_file.h"

namespace heaptap {

struct DebugSearch {
    /// Opens a path for reading, or returns an empty Fd.
    std::function<Fd(SearchRoot, const std::string& path)> open;
    /// Further folders, laid out like /usr/lib/debug or holding the files directly.
    std::vector<std::string> directories;
};

struct DebugFiles {
    std::shared_ptr<const ElfFile> file;
    std::shared_ptr<const ElfFile> debug_file;         // of a stripped file, by build id or `.gnu_debuglink`; or null
    std::shared_ptr<const ElfFile> shared_debug_file;  // dwz's file of the DWARF that several files share; or null
    std::shared_ptr<const ElfFile> package;            // the `.dwp` that holds its split units; or null
};

struct SharedDebugLink {
    std::string path;
    std::string build_id;  // empty if the file has no dwz companion
};
SharedDebugLink shared_debug_link(const ElfFile& file);

/// The candidates for the `.dwo` file that the compiler wrote to `path`, for the program at `program_path`.
std::vector<std::shared_ptr<const ElfFile>> find_split_files(const std::string& path, const std::string& program_path,
                                                             const DebugSearch& search);

DebugFiles find_debug_files(const std::shared_ptr<const ElfFile>& file, const DebugSearch& search);

/// Looks in each directory for `.build-id/xx/rest.debug`, then at the files directly in it. Prefers a file with DWARF,
/// then one with symbols, then a stripped one. `build_id` is in hex. Null if no file has it.
std::shared_ptr<const ElfFile> find_by_build_id(const std::string& build_id, const DebugSearch& search);

}  // namespace heaptap
