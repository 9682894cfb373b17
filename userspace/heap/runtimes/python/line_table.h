#pragma once

#include <optional>

#include "base/bytes.h"

namespace heaptap::python {

/// The line of an instruction, from a line table of that CPython version. `position` is as frames store it: in bytes,
/// or in instructions for 3.10. Empty where the table gives no line.
std::optional<std::uint32_t> line_at(ByteSpan table, int minor_version, std::uint32_t first_line,
                                     std::uint32_t position);

}  // namespace heaptap::python
