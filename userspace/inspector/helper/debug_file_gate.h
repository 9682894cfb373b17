#pragma once

#include <set>
#include <string>
#include <vector>

#include "elf/debug_files.h"
#include "inspector/helper/elf_outline.h"
#include "inspector/helper/stall_guard.h"

namespace heaptap {

/// Opens debug files for a confined child, which names the paths but may have been taken over by what it has read. So
/// it gets only files that belong to a program which it has been given.
class DebugFileGate {
  public:
    /// `folders` are those that the child may list.
    DebugFileGate(StallGuard& guard, std::vector<std::string> folders) : guard_(guard), folders_(std::move(folders)) {}

    /// Lets the child have the debug files of this open file. Returns false if it is no program or debug file.
    bool add_program(int file);
    void add_build_id(const std::string& build_id);

    /// `root` is the process's. No descriptor if the file is missing or refused.
    Fd open(DebugSearch::Where where, const std::string& path, int root);

  private:
    void add(const ElfOutline& outline);
    bool admit(int file, const std::string& path);

    StallGuard& guard_;
    std::vector<std::string> folders_;
    std::set<std::string> build_ids_;
    std::multimap<std::string, std::uint32_t> link_checksums_;  // by the name of the file
    bool has_split_programs_ = false;
};

}  // namespace heaptap
