// Sizes, durations and counts as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace heaptap {

/// `4096`, `512k`, `512KiB` or `1.5M`, in powers of 1024 and any letter case. Throws UsageError.
std::uint64_t parse_size(std::string_view text);
/// `500`, `20k` or `1.5M`, in powers of 1000. Throws UsageError.
std::uint64_t parse_count(std::string_view text);
/// 2.5 from `2.5` or `2.5%`; empty for anything else.
std::optional<double> parse_percent(std::string_view text);
/// `30`, `500ms`, `5m`, `10 min` or `1h30m`. Throws UsageError.
Duration parse_duration(std::string_view text);

/// `512 B`, `1.50 KiB`, `23.4 MiB`; negative values keep their sign.
std::string format_bytes(double bytes);
/// `1,234,567`
std::string format_count(std::uint64_t count);
/// `350 ms`, `12.5 s`, `5m 03s`, `2h 10m`
std::string format_duration(Duration duration);

}  // namespace heaptap
