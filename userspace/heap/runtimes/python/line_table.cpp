// The formats are in CPython's Objects/lnotab_notes.txt and InternalDocs/code_objects.md.
#include "heap/runtimes/python/line_table.h"

namespace heaptap::python {
namespace {

using Line = std::optional<std::uint32_t>;
constexpr std::uint32_t kInstructionBytes = 2;

/// Pairs of a bytecode offset delta and a line delta.
Line line_in_3_9(ByteReader table, std::uint32_t line, std::uint32_t offset) {
    for (std::uint32_t start = 0; !table.at_end();) {
        start += table.read<std::uint8_t>();
        if (start > offset) break;
        line += static_cast<std::uint32_t>(table.read<std::int8_t>());
    }
    return line;
}

/// Pairs of a bytecode range's length and a line delta.
Line line_in_3_10(ByteReader table, std::uint32_t line, std::uint32_t offset) {
    constexpr std::int8_t kNoLine = -128;
    for (std::uint32_t end = 0; !table.at_end();) {
        end += table.read<std::uint8_t>();
        const auto step = table.read<std::int8_t>();
        if (step != kNoLine) line += static_cast<std::uint32_t>(step);
        if (offset < end) return step != kNoLine ? Line(line) : std::nullopt;
    }
    return std::nullopt;
}

/// A varint with six bits per byte, and the sign in the lowest bit.
std::uint32_t read_line_step(ByteReader& table) {
    std::uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 6) {
        const std::uint32_t byte = table.read<std::uint8_t>();
        value |= (byte & 63U) << shift;
        if ((byte & 64U) == 0) break;
    }
    return (value & 1U) != 0 ? -(value >> 1U) : value >> 1U;
}

/// Only the first byte of an entry has its top bit set. It holds the entry's form and how many instructions it covers.
Line line_from_3_11(ByteReader table, std::uint32_t line, std::uint32_t offset) {
    constexpr unsigned kFirstOneLineForm = 10;
    constexpr unsigned kFirstLongForm = 13;
    constexpr unsigned kNoLocation = 15;
    for (std::uint32_t end = 0; !table.at_end();) {
        const unsigned first = table.read<std::uint8_t>();
        if (first < 0x80) continue;
        const unsigned form = first >> 3U & 15U;
        if (form >= kFirstOneLineForm && form != kNoLocation)
            line += form < kFirstLongForm ? form - kFirstOneLineForm : read_line_step(table);
        end += ((first & 7U) + 1) * kInstructionBytes;
        if (offset < end) return form != kNoLocation ? Line(line) : std::nullopt;
    }
    return std::nullopt;
}

}  // namespace

Line line_at(ByteSpan table, int minor_version, std::uint32_t first_line, std::uint32_t position) {
    const ByteReader reader(table);
    if (minor_version < 10) return line_in_3_9(reader, first_line, position);
    if (minor_version == 10) return line_in_3_10(reader, first_line, position * kInstructionBytes);
    return line_from_3_11(reader, first_line, position);
}

}  // namespace heaptap::python
