// With -gsplit-dwarf a program keeps only a skeleton of each unit, with its lines. The functions are in a `.dwo` file
// for each unit, or in one `.dwp` package. See section 7.3.2 and appendix F of DWARF 5.
#pragma once

#include "binary/elf/debug_files.h"
#include "binary/symbols/dwarf_file.h"

namespace heaptap {

struct SplitUnit {
    std::unique_ptr<DwarfFile> file;
    Dwarf_Die root{};
};

struct SplitSources {
    std::shared_ptr<const ElfFile> package;
    std::string program_path;
    DebugSearch search;
};

/// The result has no file if `skeleton` is a complete unit, or if its split unit is not found.
SplitUnit find_split_unit(const DwarfFile& program, Dwarf_Die& skeleton, const SplitSources& sources);

}  // namespace heaptap
