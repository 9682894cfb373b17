#include "base/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {
namespace {

struct Quantity {
    double number = 0;
    std::string unit;  // in lower case
};

constexpr double kMaxAmount = 0x1p62;
constexpr double kMaxDurationSeconds = 10 * 365 * 86400.0;

void skip_spaces(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); }

/// Takes a number and its unit off the front of `text`.
std::optional<Quantity> take_quantity(std::string_view& text) {
    skip_spaces(text);
    Quantity quantity;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), quantity.number, std::chars_format::fixed);
    if (error != std::errc{} || !std::isfinite(quantity.number) || std::signbit(quantity.number)) return std::nullopt;
    text.remove_prefix(rest - text.begin());
    const std::string_view unit = text.substr(0, text.find_first_of("0123456789"));
    text.remove_prefix(unit.size());
    quantity.unit = lower_case(unit);
    std::erase(quantity.unit, ' ');
    return quantity;
}

std::optional<Quantity> only_quantity(std::string_view text) {
    const auto quantity = take_quantity(text);
    return text.empty() ? quantity : std::nullopt;
}

std::optional<double> seconds_in(std::string_view unit) {
    static const std::map<double, std::vector<std::string_view>> kUnits{{0.001, {"ms", "msec"}},
                                                                        {1, {"s", "sec", "secs", "second", "seconds"}},
                                                                        {60, {"m", "min", "mins", "minute", "minutes"}},
                                                                        {3600, {"h", "hr", "hrs", "hour", "hours"}},
                                                                        {86400, {"d", "day", "days"}}};
    for (const auto& [length, names] : kUnits) {
        if (std::ranges::count(names, unit) > 0) return length;
    }
    return std::nullopt;
}

std::optional<double> total_seconds(std::string_view text) {
    if (const auto bare = only_quantity(text); bare && bare->unit.empty()) return bare->number;
    double total = 0;
    do {
        const auto part = take_quantity(text);
        const auto length = part ? seconds_in(part->unit) : std::nullopt;
        if (!length) return std::nullopt;
        total += part->number * *length;
    } while (!text.empty());
    return total;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
    if (const auto quantity = only_quantity(text)) {
        double bytes = quantity->number;
        for (const std::string prefix : {"", "k", "m", "g", "t"}) {
            const std::string& unit = quantity->unit;
            if (unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib")) {
                if (bytes >= kMaxAmount) throw UsageError("the size '{}' is too large", printable(text));
                return std::llround(bytes);
            }
            bytes *= 1024;
        }
    }
    throw UsageError("'{}' is not a size; write it like 4096, 512k or 1.5MiB", printable(text));
}

std::uint64_t parse_count(std::string_view text) {
    if (const auto quantity = only_quantity(text)) {
        double count = quantity->number;
        for (const std::string_view unit : {"", "k", "m", "g"}) {
            if (quantity->unit == unit && count < kMaxAmount) return std::llround(count);
            count *= 1000;
        }
    }
    throw UsageError("'{}' is not a count; write it like 500, 20k or 1.5M", printable(text));
}

std::optional<double> parse_percent(std::string_view text) {
    const auto quantity = only_quantity(text);
    return quantity && (quantity->unit.empty() || quantity->unit == "%") ? std::optional(quantity->number)
                                                                         : std::nullopt;
}

Duration parse_duration(std::string_view text) {
    const auto total = total_seconds(text);
    if (!total) throw UsageError("'{}' is not a duration; write it like 30, 30s, 5m or 1h30m", printable(text));
    if (total > kMaxDurationSeconds) throw UsageError("the duration '{}' is too long", printable(text));
    return from_seconds(*total);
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
