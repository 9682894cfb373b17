#include "base/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"

namespace heaptap {
namespace {

struct Quantity {
    double number = 0;
    std::string unit;  // in lower case
};

std::optional<Quantity> split_quantity(std::string_view text) {
    Quantity quantity;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number, std::chars_format::fixed);
    if (error != std::errc{} || !std::isfinite(quantity.number) || std::signbit(quantity.number)) return std::nullopt;
    for (const unsigned char letter : std::string_view(rest, text.end())) {
        if (letter != ' ') quantity.unit += static_cast<char>(std::tolower(letter));
    }
    return quantity;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
    if (const auto quantity = split_quantity(text)) {
        double bytes = quantity->number;
        for (const std::string prefix : {"", "k", "m", "g", "t"}) {
            const std::string& unit = quantity->unit;
            if (unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib")) {
                if (bytes >= 0x1p62) throw UsageError("the size '{}' is too large", text);
                return std::llround(bytes);
            }
            bytes *= 1024;
        }
    }
    throw UsageError("'{}' is not a size; write it like 4096, 512k or 1.5MiB", text);
}

Duration parse_duration(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, double>, 6> kUnits{
        {{"", 1}, {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}}};
    constexpr double kLongestSeconds = 10 * 365 * 86400.0;
    if (const auto quantity = split_quantity(text)) {
        for (const auto& [unit, scale] : kUnits) {
            if (quantity->unit != unit) continue;
            if (quantity->number * scale > kLongestSeconds) throw UsageError("the duration '{}' is too long", text);
            return from_seconds(quantity->number * scale);
        }
    }
    throw UsageError("'{}' is not a duration; write it like 30, 30s, 5m or 1h", text);
}

std::string format_bytes(double bytes) {
    if (std::abs(bytes) < 999.5) return fmt::format("{} B", std::llround(bytes));
    constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    std::size_t unit = 0;
    for (bytes /= 1024; std::abs(bytes) >= 999.5 && unit + 1 < kUnits.size(); bytes /= 1024) unit++;
    const int decimals = (std::abs(bytes) < 9.995 ? 1 : 0) + (std::abs(bytes) < 99.95 ? 1 : 0);
    return fmt::format("{:.{}f} {}", bytes, decimals, kUnits.at(unit));
}

std::string format_count(std::uint64_t count) {
    std::string text = std::to_string(count);
    for (auto end = std::ssize(text); end > 3; end -= 3) text.insert(text.begin() + end - 3, ',');
    return text;
}

std::string format_duration(Duration duration) {
    const double total = seconds(duration);
    const auto whole = static_cast<long>(total);
    if (total < 0.9995) return fmt::format("{:.0f} ms", total * 1000);
    if (total < 60) return fmt::format("{:.1f} s", total);
    if (total < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
    return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace heaptap
