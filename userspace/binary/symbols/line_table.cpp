#include "binary/symbols/line_table.h"

#include <dwarf.h>

#include <filesystem>
#include <tuple>

namespace heaptap {
namespace {

// Limits for one unit. Rows beyond the limit are dropped.
constexpr std::size_t kMaxRows = 4'000'000;
constexpr std::size_t kMaxPaths = 100'000;
constexpr std::size_t kMaxPathLength = 1024;
constexpr std::size_t kMaxPathFields = 8;

std::uint64_t read_offset(ByteReader& reader, bool wide) {
    return wide ? reader.read<std::uint64_t>() : reader.read<std::uint32_t>();
}

struct Field {
    std::string_view text;
    std::uint64_t number = 0;
};

Field read_field(ByteReader& reader, std::uint64_t form, const LineSections& sections, bool wide) {
    switch (form) {
        case DW_FORM_string:
            return {.text = reader.text()};
        case DW_FORM_line_strp:
            return {.text = text_at(sections.line_strings, read_offset(reader, wide), kMaxPathLength)};
        case DW_FORM_strp:
            return {.text = text_at(sections.strings, read_offset(reader, wide), kMaxPathLength)};
        case DW_FORM_udata:
            return {.number = reader.unsigned_leb()};
        case DW_FORM_data1:
            return {.number = reader.read<std::uint8_t>()};
        case DW_FORM_data2:
            return {.number = reader.read<std::uint16_t>()};
        case DW_FORM_data4:
        case DW_FORM_data8:
            return {.number = read_offset(reader, form == DW_FORM_data8)};
        case DW_FORM_data16:
        case DW_FORM_block:
            reader.take(form == DW_FORM_data16 ? 16 : reader.unsigned_leb());
            return {};
        default:
            reader.fail();
            return {};
    }
}

}  // namespace

struct LineTable::Encoding {
    std::uint64_t instruction_length = 1;
    std::int8_t line_base = 0;
    std::uint8_t line_range = 0;
    std::uint8_t first_special = 0;
    ByteSpan operand_counts;  // of the opcodes from 1 up to first_special
};

LineTable::LineTable(const LineSections& sections, std::string_view build_folder, AddressRange code) {
    ByteReader section(sections.lines);
    std::uint64_t length = section.read<std::uint32_t>();
    const bool wide = length == UINT32_MAX;
    if (wide) length = section.read<std::uint64_t>();
    ByteReader unit(section.take(length));
    const auto version = unit.read<std::uint16_t>();
    if (version < 2 || version > 5) return;
    if (version == 5) unit.take(2);  // the sizes of an address and of a segment selector

    ByteReader header(unit.take(read_offset(unit, wide)));
    Encoding encoding;
    encoding.instruction_length = header.read<std::uint8_t>();
    header.take(version >= 4 ? 2 : 1);  // operations per instruction, and whether rows begin statements
    encoding.line_base = header.read<std::int8_t>();
    encoding.line_range = header.read<std::uint8_t>();
    encoding.first_special = header.read<std::uint8_t>();
    encoding.operand_counts = header.take(encoding.first_special - 1U);
    if (version == 5) {
        folders_ = read_paths(header, sections, wide);
        files_ = read_paths(header, sections, wide);
    } else {
        read_paths_before_version_5(header, build_folder);
    }
    if (header.failed() || encoding.line_range == 0) {
        files_.clear();
        return;
    }
    run(unit, encoding, code);
    // Where one sequence ends and the next begins at the same address, the beginning must sort last.
    std::stable_sort(rows_.begin(), rows_.end(), [](const Row& a, const Row& b) {
        return std::tuple(a.address, a.file != kNoFile) < std::tuple(b.address, b.file != kNoFile);
    });
    rows_.shrink_to_fit();
}

void LineTable::read_paths_before_version_5(ByteReader& header, std::string_view build_folder) {
    folders_.push_back({build_folder});
    for (std::string_view name = header.text(); !name.empty(); name = header.text()) {
        folders_.push_back({name});
        if (folders_.size() > kMaxPaths) header.fail();
    }
    files_.emplace_back();  // file numbers start at 1
    for (std::string_view name = header.text(); !name.empty(); name = header.text()) {
        files_.push_back({name, header.unsigned_leb()});
        header.unsigned_leb();  // its time
        header.unsigned_leb();  // its size
        if (files_.size() > kMaxPaths) header.fail();
    }
}

std::vector<LineTable::Path> LineTable::read_paths(ByteReader& header, const LineSections& sections, bool wide) {
    std::vector<std::pair<std::uint64_t, std::uint64_t>> layout(header.read<std::uint8_t>());
    for (auto& [meaning, form] : layout) {
        meaning = header.unsigned_leb();
        form = header.unsigned_leb();
    }
    const std::uint64_t count = header.unsigned_leb();
    if (count > kMaxPaths || layout.size() > kMaxPathFields) header.fail();
    std::vector<Path> paths;
    while (paths.size() < count && !header.failed()) {
        Path& path = paths.emplace_back();
        for (const auto& [meaning, form] : layout) {
            const Field field = read_field(header, form, sections, wide);
            if (meaning == DW_LNCT_path) path.name = field.text;
            if (meaning == DW_LNCT_directory_index) path.folder = field.number;
        }
    }
    return paths;
}

void LineTable::run(ByteReader program, const Encoding& encoding, AddressRange code) {
    constexpr Row kInitial{0, 1, 1};
    Row state = kInitial;
    std::size_t finished = 0;  // the number of rows in completed sequences
    const auto emit = [&] {
        // Of several rows for one address, the last describes the instruction.
        if (rows_.size() > finished && rows_.back().address == state.address) rows_.pop_back();
        if (rows_.size() == finished || rows_.back().file != state.file || rows_.back().line != state.line) {
            rows_.push_back(state);
        }
    };
    const auto advance_by_special = [&](unsigned opcode) {
        state.address += (opcode - encoding.first_special) / encoding.line_range * encoding.instruction_length;
    };
    const auto run_extended = [&](ByteReader operation) {
        const auto opcode = operation.read<std::uint8_t>();
        if (opcode == DW_LNE_set_address) state.address = operation.read<std::uint64_t>();
        if (opcode != DW_LNE_end_sequence) return;
        state.file = kNoFile;
        emit();
        if (rows_.size() > finished && !code.contains(rows_[finished].address)) rows_.resize(finished);
        finished = rows_.size();
        state = kInitial;
    };
    while (!program.at_end() && rows_.size() < kMaxRows) {
        const auto opcode = program.read<std::uint8_t>();
        if (opcode >= encoding.first_special) {
            advance_by_special(opcode);
            state.line += encoding.line_base + (opcode - encoding.first_special) % encoding.line_range;
            emit();
            continue;
        }
        switch (opcode) {
            case 0:
                run_extended(ByteReader(program.take(program.unsigned_leb())));
                break;
            case DW_LNS_copy:
                emit();
                break;
            case DW_LNS_advance_pc:
                state.address += program.unsigned_leb() * encoding.instruction_length;
                break;
            case DW_LNS_const_add_pc:
                advance_by_special(UINT8_MAX);
                break;
            case DW_LNS_fixed_advance_pc:
                state.address += program.read<std::uint16_t>();
                break;
            case DW_LNS_advance_line:
                state.line += static_cast<std::uint32_t>(program.signed_leb());
                break;
            case DW_LNS_set_file:
                state.file = static_cast<std::uint32_t>(program.unsigned_leb());
                break;
            default:
                for (int left = encoding.operand_counts[opcode - 1]; left > 0; --left) program.unsigned_leb();
        }
    }
    rows_.resize(finished);
}

const LineTable::Row* LineTable::find(std::uint64_t address) const {
    const auto after =
        std::partition_point(rows_.begin(), rows_.end(), [&](const Row& row) { return row.address <= address; });
    return after == rows_.begin() || std::prev(after)->file == kNoFile ? nullptr : &*std::prev(after);
}

std::optional<std::string> LineTable::path(std::uint64_t file) const {
    if (file >= files_.size() || files_[file].name.empty()) return std::nullopt;
    const Path& entry = files_[file];
    std::string path(entry.name);
    const auto place_in = [&](std::uint64_t folder) {
        if (path.starts_with('/') || folder >= folders_.size() || folders_[folder].name.empty()) return;
        path.insert(0, 1, '/').insert(0, folders_[folder].name);
    };
    place_in(entry.folder);
    if (entry.folder != 0) place_in(0);
    if (path.size() > kMaxPathLength) return std::nullopt;
    return path.find("./") == std::string::npos ? path : std::filesystem::path(path).lexically_normal().string();
}

}  // namespace heaptap
