#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "binary/symbols/dwarf_unit.h"

namespace heaptap {

/// Finds the compilation unit of an address, and indexes each unit when it is first needed.
class DwarfIndex {
  public:
    /// `shared` is the file's dwz companion, or null. Both must outlive this.
    DwarfIndex(const ElfFile& file, const ElfFile* shared, SplitSources split_sources);

    /// Innermost first. Empty if the DWARF knows nothing about `address`.
    std::vector<DwarfFrame> locate(std::uint64_t address);

  private:
    struct UnitRange : AddressRange {
        Dwarf_Off root;
    };

    void find_units();
    const DwarfUnit& unit_at(Dwarf_Off root);

    DwarfFile file_;
    AddressRange code_;
    SplitSources split_sources_;
    NestedRanges<UnitRange> unit_ranges_;
    std::map<Dwarf_Off, DwarfUnit> units_;
    std::size_t cached_records_ = 0;
};

}  // namespace heaptap
