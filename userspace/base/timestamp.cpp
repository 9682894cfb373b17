#include "base/timestamp.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace heaptap {
namespace {

std::string format_utc(WallTime time, const char* format) {
    const std::time_t whole = std::chrono::system_clock::to_time_t(time);
    std::tm parts{};
    gmtime_r(&whole, &parts);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::string format_timestamp(WallTime time) {
    const auto fraction = time - std::chrono::floor<std::chrono::seconds>(time);
    return fmt::format("{}.{:03}Z", format_utc(time, "%FT%T"), fraction / std::chrono::milliseconds(1));
}

std::string format_time(WallTime time) { return format_utc(time, "%F %T UTC"); }

std::optional<WallTime> parse_timestamp(std::string_view text) {
    const std::string terminated(text);
    std::tm parts{};
    const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest == nullptr) rest = strptime(terminated.c_str(), "%Y-%m-%d %H:%M:%S", &parts);
    if (rest == nullptr || parts.tm_year < 70 || parts.tm_year > 300) return std::nullopt;

    Duration fraction{};
    if (*rest == '.') {
        Duration unit = std::chrono::seconds(1);
        for (rest++; *rest >= '0' && *rest <= '9'; rest++) {
            unit /= 10;
            fraction += unit * (*rest - '0');
        }
    }
    std::tm zone{};
    if (strptime(rest, "%z", &zone) != terminated.c_str() + terminated.size()) return std::nullopt;
    return std::chrono::system_clock::from_time_t(timegm(&parts) - zone.tm_gmtoff) + fraction;
}

}  // namespace heaptap
