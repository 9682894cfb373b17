// The little that an opener, which has heaptap's rights, reads of an ELF file: a few records of bounded size, by pread.
// Nothing is mapped or decompressed, and no library parses it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace heaptap {

struct ElfOutline {
    std::string build_id;         // in hex, or empty
    std::string shared_build_id;  // of its dwz companion, or empty
    std::string link_name;        // of its debug file, or empty
    std::uint32_t link_checksum = 0;
    bool has_address_table = false;  // as a program with split DWARF does
    bool has_split_units = false;    // as a `.dwo` or `.dwp` does
};

/// Nothing unless it is a program, a library or an object file. A core is none of them.
std::optional<ElfOutline> read_outline(int file);
/// As `.gnu_debuglink` has it.
std::uint32_t checksum_of_file(int file);
/// The paths of the files that the process of a core had mapped.
std::set<std::string> files_listed_in_core(int core);

}  // namespace heaptap
