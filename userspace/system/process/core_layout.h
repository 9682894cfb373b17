#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "system/process/process_access.h"

namespace heaptap {

/// What the headers and notes of a core file say.
struct CoreLayout {
    // A core with more mappings is refused. Notes past kMaxNoteBytes are not read.
    static constexpr std::size_t kMaxMappings = 1 << 20;
    static constexpr std::size_t kMaxNoteBytes = 256 << 20;

    /// Where the start of a mapping is in the file.
    struct Contents {
        std::uint64_t offset = 0;
        std::uint64_t bytes = 0;
        bool is_cut = false;  // the core is truncated here
    };

    std::vector<Mapping> mappings;   // sorted and disjoint; each path gets a synthetic inode
    std::vector<Contents> contents;  // one for each mapping
    std::vector<ThreadState> threads;
    Pid pid{};
    std::string comm;
    std::string command;  // the first 80 bytes of the command line
    std::string program;  // the executable's path
    std::uint64_t missing_bytes = 0;
    bool lists_all_mappings = true;  // false for gcore, which writes no segment for an omitted mapping
};

/// Throws Error, naming the cause, unless `file` is a core for this architecture.
CoreLayout read_core_layout(int file);

}  // namespace heaptap
