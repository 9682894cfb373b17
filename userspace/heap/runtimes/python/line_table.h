#pragma once

#include <optional>

#include "base/bytes.h"

namespace heaptap::python {

/// The line of an instruction, in the format of that version of CPython. `position` is as its frames keep it: in bytes,
/// but for 3.10, which counts instructions. Empty where the table gives none.
std::optional<std::uint32_t> line_at(ByteSpan table, int minor_version, std::uint32_t first_line,
                                     std::uint32_t position);

}  // namespace heaptap::python
