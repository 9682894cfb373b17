#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "symbols/dwarf_image.h"
#include "symbols/dwarf_unit.h"

namespace heaptap {

/// Finds the compilation unit of an address, and indexes each unit when it is first needed.
class DwarfIndex {
  public:
    /// `shared` is the file's dwz companion, or null.
    DwarfIndex(const ElfFile& file, const ElfFile* shared);

    /// Innermost first. Empty if the DWARF knows nothing about `address`.
    std::vector<DwarfFrame> locate(std::uint64_t address);
    /// Whether this file has used up its share of CPU time, after which no further unit is read.
    [[nodiscard]] bool too_slow() const;

  private:
    struct UnitRange : AddressRange {
        Dwarf_Off root;
    };

    void find_units();
    const DwarfUnit* unit_at(Dwarf_Off root);
    /// Runs `work(keep_going)`, charging its time to this file.
    template <typename Work>
    void charge(Work work);

    std::unique_ptr<DwarfImage> shared_;
    DwarfImage image_;
    AddressRange code_;
    NestedRanges<UnitRange> unit_ranges_;
    std::map<Dwarf_Off, DwarfUnit> units_;
    std::size_t cached_records_ = 0;
    std::chrono::nanoseconds spent_{};
    std::chrono::nanoseconds spent_at_reopening_{};
};

}  // namespace heaptap
