#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace heaptap {

struct Mapping {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t file_offset = 0;
    std::uint64_t inode = 0;  // 0 without a file
    std::string path;         // as the process names it
    bool executable = false;
    bool writable = false;
};

/// Drops the mark that the kernel adds to the name of an unlinked file.
std::string without_deleted_mark(std::string_view path);

/// Parses the text of /proc/PID/maps, passing over lines that make no sense.
std::vector<Mapping> parse_mappings(std::string_view text);
/// If there are none to be had, errno says why.
std::optional<std::vector<Mapping>> read_mappings(Pid thread);

struct CodeSizes {
    std::uint64_t jit_bytes = 0;    // executable mappings of no file on disk
    std::uint64_t image_bytes = 0;  // all mappings of the files that have an executable one
};

CodeSizes measure_code(const std::vector<Mapping>& mappings);

}  // namespace heaptap
