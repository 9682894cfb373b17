#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "binary/symbols/dwarf_file.h"
#include "binary/symbols/line_table.h"
#include "binary/symbols/split_units.h"

namespace heaptap {

struct DwarfFrame {
    std::string function;  // its linkage name, else its qualified name, else empty
    std::optional<std::string> file;
    std::uint32_t line = 0;
};

/// The ranges of an entry that begin within `code`: the linker moves those of discarded functions out of it.
/// `unit_base` is the base address of a split unit, which libdw does not know.
std::vector<AddressRange> live_ranges(Dwarf_Die& entry, AddressRange code, std::uint64_t unit_base = 0);

/// The lines, functions and inlined calls of one compilation unit, indexed in a single walk. libdw's own
/// `dwarf_getscopes` walks the unit anew for each address.
class DwarfUnit {
  public:
    /// `file` must outlive this.
    DwarfUnit(DwarfFile& file, Dwarf_Off root, AddressRange code, const SplitSources& split_sources);

    /// Innermost first. Empty if the unit knows nothing about `address`.
    [[nodiscard]] std::vector<DwarfFrame> locate(std::uint64_t address) const;
    /// The number of records held.
    [[nodiscard]] std::size_t size() const {
        constexpr std::size_t kWeightOfOpenFile = 10'000;
        return (split_file_ ? kWeightOfOpenFile : 0) + lines_.size() + scopes_.size() + code_.size() + names_.size();
    }

  private:
    static constexpr std::uint32_t kNoScope = UINT32_MAX;

    /// A function, or a call inlined into the scope `caller`.
    struct Scope {
        Dwarf_Off entry;
        std::uint32_t caller;
    };
    struct ScopeRange : AddressRange {
        std::uint32_t scope;
    };
    /// A namespace or class, and the offsets of the entries in it.
    struct NameRange : AddressRange {
        Dwarf_Off entry;
    };
    class Walk;

    [[nodiscard]] std::string name_of(Dwarf_Die function) const;

    std::unique_ptr<DwarfFile> split_file_;
    DwarfFile* file_;  // the file with the unit's functions: the split file, if any
    LineTable lines_;
    std::vector<Scope> scopes_;
    NestedRanges<ScopeRange> code_;
    NestedRanges<NameRange> names_;
};

}  // namespace heaptap
