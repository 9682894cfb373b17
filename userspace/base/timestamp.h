#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace heaptap {

/// `2026-03-01T12:10:00.000Z`
std::string format_timestamp(WallTime time);
/// `2026-03-01 12:10:00 UTC`
std::string format_time(WallTime time);
/// Any RFC 3339 time from 1970 to 2200.
std::optional<WallTime> parse_timestamp(std::string_view text);

}  // namespace heaptap
