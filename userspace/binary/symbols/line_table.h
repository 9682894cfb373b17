// libdw's line tables give wrong answers here. They sort all rows by address, which mixes in those of the functions
// that the linker has discarded and moved to address 0: after `--gc-sections`, `_start` gets a line of one of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address_range.h"
#include "base/bytes.h"

namespace heaptap {

struct LineSections {
    ByteSpan lines;         // .debug_line, from the start of the unit's table
    ByteSpan strings;       // .debug_str
    ByteSpan line_strings;  // .debug_line_str
};

/// The source lines of one compilation unit, in DWARF 2 to 5. It refers to the sections, which must outlive it.
class LineTable {
  public:
    LineTable() = default;
    /// Code that begins outside `code` was discarded.
    LineTable(const LineSections& sections, std::string_view build_folder, AddressRange code);

    struct Row {
        std::uint64_t address;
        std::uint32_t file;  // kNoFile at the end of a sequence
        std::uint32_t line;  // 0 if the code belongs to no line
    };
    static constexpr std::uint32_t kNoFile = UINT32_MAX;

    [[nodiscard]] const Row* find(std::uint64_t address) const;
    [[nodiscard]] std::optional<std::string> path(std::uint64_t file) const;
    [[nodiscard]] std::size_t size() const { return rows_.size() + files_.size() + folders_.size(); }

  private:
    struct Path {
        std::string_view name;
        std::uint64_t folder = 0;
    };
    struct Encoding;

    void read_paths_before_version_5(ByteReader& header, std::string_view build_folder);
    static std::vector<Path> read_paths(ByteReader& header, const LineSections& sections, bool wide);
    void run(ByteReader program, const Encoding& encoding, AddressRange code);

    std::vector<Path> folders_;  // the first is where the compiler ran
    std::vector<Path> files_;
    std::vector<Row> rows_;
};

}  // namespace heaptap
