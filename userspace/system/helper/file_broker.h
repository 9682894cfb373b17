#pragma once

#include <fcntl.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "system/helper/elf_outline.h"
#include "system/helper/locate.h"
#include "system/helper/stall_guard.h"

namespace heaptap {

/// Opens files for a sandboxed child. The child names the paths and may have been compromised by its input, so it gets
/// only the programs that the target maps, and their debug data.
class FileBroker {
  public:
    /// `folders` are those that the child may list.
    FileBroker(StallGuard& guard, std::vector<std::string> folders) : guard_(guard), folders_(std::move(folders)) {}

    /// Sets the files that the target maps, which the opener must have read itself. Inode 0 matches any, as for a core.
    void set_mapped(std::set<std::pair<std::string, std::uint64_t>> paths_and_inodes) {
        mapped_ = std::move(paths_and_inodes);
    }
    /// Lets the child have the debug files of this open file. Returns false if it is no program or debug file.
    bool add_program(int file);
    void add_build_id(const std::string& build_id);

    // `root` is the process's root directory. These return no descriptor if the file is missing or refused.
    /// Without `thread`, as for a core, opens the file at the mapping's path.
    Fd open_mapped(std::optional<Pid> thread, const Mapping& mapping, int root);
    /// Opens a program that the user has named.
    Fd open_program(const std::string& path) { return admitted(open_elf_at(AT_FDCWD, path, guard_)); }
    Fd open_debug_file(SearchRoot where, const std::string& path, int root);

  private:
    Fd admitted(Fd program);
    void add(const ElfOutline& outline);
    bool admit(int file, const std::string& path);

    StallGuard& guard_;
    std::vector<std::string> folders_;
    std::set<std::pair<std::string, std::uint64_t>> mapped_;
    std::set<std::string> build_ids_;
    std::multimap<std::string, std::uint32_t> link_checksums_;  // by the name of the file
    bool has_split_programs_ = false;
};

}  // namespace heaptap
