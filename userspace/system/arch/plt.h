#pragma once

#include <optional>

#include "base/bytes.h"

namespace heaptap {

/// If `expression` is the linkers' CFA expression for a PLT, the offset within each entry at which the frame grows.
std::optional<int> match_plt_threshold(ByteSpan expression);

}  // namespace heaptap
