#pragma once

#include <optional>

#include "base/bytes.h"

namespace heaptap {

/// If `expression` is what linkers write for the CFA in a PLT: the byte of each entry from which its frame is larger.
std::optional<int> match_plt_threshold(ByteSpan expression);

}  // namespace heaptap
