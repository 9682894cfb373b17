#include "binary/symbols/dwarf_index.h"

namespace heaptap {
namespace {

// Addresses come in order, so a unit is seldom needed again after many others.
constexpr std::size_t kMaxCachedRecords = 2'000'000;
// An estimate of the memory that one look-up makes resident: a few pages, plus the kernel's fault-around.
constexpr std::uint64_t kBytesPerVisit = std::uint64_t{512} * 1024;

// From the section headers, which a separate debug file keeps although it has no code.
AddressRange extent_of_code(const ElfFile& file) {
    AddressRange extent{UINT64_MAX, 0};
    for (const Elf64_Shdr& section : file.sections()) {
        if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
        extent = {std::min(extent.start, section.sh_addr), std::max(extent.end, section.sh_addr + section.sh_size)};
    }
    return extent;
}

}  // namespace

DwarfIndex::DwarfIndex(const ElfFile& file, const ElfFile* shared, SplitSources split_sources)
    : file_(file, shared), code_(extent_of_code(file)), split_sources_(std::move(split_sources)) {
    if (file_.dwarf() != nullptr) find_units();
}

// `.debug_aranges` would be quicker, but clang, Go and Rust may leave it out, for all units or for some.
void DwarfIndex::find_units() {
    std::vector<UnitRange> ranges;
    Dwarf_Off next = 0;
    std::size_t header_size = 0;
    for (Dwarf_Off offset = 0; dwarf_nextcu(file_.dwarf(), offset, &next, &header_size, nullptr, nullptr, nullptr) == 0;
         offset = next) {
        Dwarf_Die unit{};
        const Dwarf_Off root = offset + header_size;
        if (dwarf_offdie(file_.dwarf(), root, &unit) == nullptr) continue;
        for (const AddressRange& range : live_ranges(unit, code_)) ranges.push_back({range, root});
        file_.count_read(next - offset);
    }
    unit_ranges_ = NestedRanges<UnitRange>(std::move(ranges));
}

const DwarfUnit& DwarfIndex::unit_at(Dwarf_Off root) {
    if (const auto found = units_.find(root); found != units_.end()) return found->second;
    if (cached_records_ > kMaxCachedRecords) {
        units_.clear();
        cached_records_ = 0;
    }
    const DwarfUnit& unit = units_.try_emplace(root, file_, root, code_, split_sources_).first->second;
    cached_records_ += unit.size();
    return unit;
}

std::vector<DwarfFrame> DwarfIndex::locate(std::uint64_t address) {
    const UnitRange* range = unit_ranges_.innermost(address);
    file_.count_read(kBytesPerVisit);
    return range == nullptr ? std::vector<DwarfFrame>{} : unit_at(range->root).locate(address);
}

}  // namespace heaptap
