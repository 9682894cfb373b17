#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "system/process/process_access.h"

namespace heaptap {

/// What the headers and notes of a core file say.
struct CoreLayout {
    // A core with more is refused, and notes past the next bound are not read.
    static constexpr std::size_t kMaxMappings = 1 << 20;
    static constexpr std::size_t kMaxNoteBytes = 256 << 20;

    /// Where the start of a mapping is in the file.
    struct Contents {
        std::uint64_t offset = 0;
        std::uint64_t bytes = 0;
        bool is_cut = false;  // there should have been more
    };

    std::vector<Mapping> mappings;   // in order and apart. Each path has a made-up inode of its own
    std::vector<Contents> contents;  // one for each mapping
    std::vector<ThreadState> threads;
    Pid pid{};
    std::string comm;
    std::string command;  // the first 80 bytes of the command line
    std::string program;  // its path
    std::uint64_t missing_bytes = 0;
    bool lists_all_mappings = true;  // gcore writes no segment for one that it leaves out
};

/// Throws Error, naming the cause, unless `file` is a core of this machine's kind.
CoreLayout read_core_layout(int file);

}  // namespace heaptap
