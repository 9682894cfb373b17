#include "binary/symbols/split_units.h"

#include <dwarf.h>

#include <filesystem>

namespace heaptap {
namespace {

ByteSpan part_of(ByteSpan bytes, std::uint64_t offset, std::uint64_t size = UINT64_MAX) {
    offset = std::min(offset, bytes.size());
    return bytes.subspan(offset, std::min(size, bytes.size() - offset));
}

/// Narrows each section of a package to the part that belongs to unit `id`. Returns whether the package has that unit.
bool narrow_to_unit(DwarfSections& sections, ByteSpan index, std::uint64_t id) {
    ByteReader reader(index);
    const bool is_standard = (reader.read<std::uint32_t>() & 0xffffU) >= 5;
    const std::uint64_t columns = reader.read<std::uint32_t>();
    const std::uint64_t units = reader.read<std::uint32_t>();
    const std::uint64_t slots = reader.read<std::uint32_t>();
    ByteReader ids(reader.take(8 * slots));
    ByteReader rows(reader.take(4 * slots));
    std::uint64_t row = 0;
    while (row == 0 && !rows.at_end())
        row = rows.read<std::uint32_t>() * std::uint64_t{ids.read<std::uint64_t>() == id};
    if (row == 0) return false;
    ByteReader kinds(reader.take(4 * columns));
    ByteReader offsets(part_of(reader.take(4 * columns * units), 4 * columns * (row - 1)));
    ByteReader sizes(part_of(reader.take(4 * columns * units), 4 * columns * (row - 1)));
    std::map<std::uint32_t, const char*> names{
        {DW_SECT_INFO, "info"}, {DW_SECT_ABBREV, "abbrev"}, {DW_SECT_STR_OFFSETS, "str_offsets"}};
    if (is_standard) names[DW_SECT_RNGLISTS] = "rnglists";
    while (!kinds.at_end()) {
        const auto name = names.find(kinds.read<std::uint32_t>());
        const auto offset = offsets.read<std::uint32_t>();
        const auto size = sizes.read<std::uint32_t>();
        if (name != names.end()) sections[name->second] = part_of(sections[name->second], offset, size);
    }
    return !reader.failed();
}

std::uint64_t id_of(Dwarf_Die& root) {
    std::uint64_t id = 0;
    dwarf_cu_info(root.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    return id;
}

SplitUnit open_unit(const std::shared_ptr<const ElfFile>& file, DwarfSections sections, std::uint64_t id) {
    for (const std::string suffix : {"info", "abbrev", "str", "str_offsets", "rnglists"})
        sections[suffix] = file->debug_bytes(suffix + ".dwo");
    const ByteSpan index = file->debug_bytes("cu_index");
    if (!index.empty() && !narrow_to_unit(sections, index, id)) return {};
    SplitUnit unit{std::make_unique<DwarfFile>(file, sections)};
    Dwarf* dwarf = unit.file->dwarf();
    for (Dwarf_CU* each = nullptr; dwarf_get_units(dwarf, each, &each, nullptr, nullptr, &unit.root, nullptr) == 0;) {
        if (id_of(unit.root) == id) return unit;
    }
    return {};
}

}  // namespace

SplitUnit find_split_unit(const DwarfFile& program, Dwarf_Die& skeleton, const SplitSources& sources) {
    std::string_view name = program.text_of(skeleton, DW_AT_dwo_name);
    if (name.empty()) name = program.text_of(skeleton, DW_AT_GNU_dwo_name);
    if (name.empty()) return {};
    // The linker has to relocate addresses, so those stay in the program.
    const std::uint64_t first_address =
        number_of(skeleton, DW_AT_addr_base, number_of(skeleton, DW_AT_GNU_addr_base, 0));
    const DwarfSections own{
        {"addr", part_of(program.elf().debug_bytes("addr"), first_address)},
        {"ranges", part_of(program.elf().debug_bytes("ranges"), number_of(skeleton, DW_AT_GNU_ranges_base, 0))}};
    if (sources.package) {
        if (SplitUnit unit = open_unit(sources.package, own, id_of(skeleton)); unit.file) return unit;
    }
    const std::filesystem::path folder(program.text_of(skeleton, DW_AT_comp_dir));
    for (const auto& file : find_split_files(folder / name, sources.program_path, sources.search)) {
        if (SplitUnit unit = open_unit(file, own, id_of(skeleton)); unit.file) return unit;
    }
    return {};
}

}  // namespace heaptap
