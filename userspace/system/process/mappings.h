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
    bool readable = true;
    bool shared = false;
    bool deleted = false;  // its file has no name any more, as with a memfd or shared anonymous memory

    /// Private memory of no file. The kernel gives such memory an inode if it is of hugetlb pages.
    [[nodiscard]] bool is_anonymous() const { return inode == 0 || (!shared && path == "/anon_hugepage"); }
};

/// What smaps says of a mapping.
struct MappingSizes {
    std::uint64_t resident_bytes = 0;      // with hugetlb pages, which the kernel's RSS leaves out
    std::uint64_t anonymous_bytes = 0;     // the resident part that is in no file: also written pages of a private one
    std::uint64_t proportional_bytes = 0;  // each resident page divided among the processes that map it
    std::uint64_t swapped_bytes = 0;
    // Parts of what is resident.
    std::uint64_t shared_bytes = 0;     // that another process maps too
    std::uint64_t lazy_free_bytes = 0;  // given back with MADV_FREE, but not yet taken
    std::uint64_t huge_bytes = 0;       // in transparent huge pages
    std::uint64_t hugetlb_bytes = 0;
};

struct SizedRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    MappingSizes sizes;
};

/// Drops the mark that the kernel adds to the name of an unlinked file.
std::string without_deleted_mark(std::string_view path);

/// Parses the text of /proc/PID/maps, passing over lines that make no sense.
std::vector<Mapping> parse_mappings(std::string_view text);
/// Parses the text of /proc/PID/smaps.
std::vector<SizedRange> parse_mapping_sizes(std::string_view text);
/// If there are none to be had, errno says why.
std::optional<std::vector<Mapping>> read_mappings(Pid thread);

struct CodeSizes {
    std::uint64_t jit_bytes = 0;    // executable mappings of no file on disk
    std::uint64_t image_bytes = 0;  // all mappings of the files that have an executable one
};

CodeSizes measure_code(const std::vector<Mapping>& mappings);

}  // namespace heaptap
