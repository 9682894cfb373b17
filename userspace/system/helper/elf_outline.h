// The few ELF fields that the privileged opener reads: records of bounded size, by pread. Nothing is mapped or
// decompressed, and no library parses the file.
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

/// Nothing unless the file is a program, a library or an object file. Core files are refused.
std::optional<ElfOutline> read_outline(int file);
/// The CRC-32 that `.gnu_debuglink` uses.
std::uint32_t checksum_of_file(int file);
/// The paths of the mapped files in a core's NT_FILE note.
std::set<std::string> files_listed_in_core(int core);

}  // namespace heaptap
