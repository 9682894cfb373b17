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
    bool deleted = false;  // its file is unlinked, as with a memfd or shared anonymous memory

    /// Private memory without a file. Anonymous hugetlb mappings count, although the kernel gives them an inode.
    [[nodiscard]] bool is_anonymous() const { return inode == 0 || (!shared && path == "/anon_hugepage"); }
};

/// What smaps says of a mapping.
struct MappingSizes {
    std::uint64_t resident_bytes = 0;      // with hugetlb pages, which the kernel's RSS leaves out
    std::uint64_t anonymous_bytes = 0;     // resident and anonymous, including written pages of private files
    std::uint64_t proportional_bytes = 0;  // each resident page divided among the processes that map it
    std::uint64_t swapped_bytes = 0;
    // Parts of what is resident.
    std::uint64_t shared_bytes = 0;     // that another process maps too
    std::uint64_t lazy_free_bytes = 0;  // released with MADV_FREE, but not yet reclaimed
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

/// Parses the text of /proc/PID/maps, skipping malformed lines.
std::vector<Mapping> parse_mappings(std::string_view text);
/// Parses the text of /proc/PID/smaps.
std::vector<SizedRange> parse_mapping_sizes(std::string_view text);
/// Sets errno on failure.
std::optional<std::vector<Mapping>> read_mappings(Pid thread);

struct CodeSizes {
    std::uint64_t jit_bytes = 0;    // executable mappings of no file on disk
    std::uint64_t image_bytes = 0;  // all mappings of the files that have an executable one
};

CodeSizes measure_code(const std::vector<Mapping>& mappings);

}  // namespace heaptap
