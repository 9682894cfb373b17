#include "cli/top/charts.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace heaptap::top {
namespace {

constexpr int kSteps = 8;         // within one cell
constexpr double kMinSpan = 0.1;  // of the highest value

using Ramp = std::array<std::string_view, kSteps + 1>;
constexpr Ramp kRising{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
constexpr Ramp kRisingAscii{" ", "_", ".", ",", "-", "=", "+", "*", "#"};

/// From 1 up to `top`, or 0 for no value.
int level(const ChartValues& series, int column, int width, int top) {
    if (!series.highest) return 0;
    const std::size_t first = column * series.values.size() / width;
    const std::size_t end = std::max(first + 1, (column + 1) * series.values.size() / width);
    std::optional<double> peak;
    for (std::size_t index = first; index < end; index++) peak = std::max(peak, series.values[index]);
    if (!peak) return 0;
    const double span = std::max({*series.highest - *series.lowest, *series.highest * kMinSpan, 1.0});
    return 1 + static_cast<int>(std::lround((*peak - *series.lowest) / span * (top - 1)));
}

}  // namespace

Lines chart(const ChartValues& series, int width, int height, Style style) {
    std::vector<std::string> rows(height);
    for (int column = 0; column < width; column++) {
        // A sparkline stops short of the top of its cell, or it would run into the one above.
        const int filled = level(series, column, width, height == 1 ? kSteps - 1 : height * kSteps);
        for (int row = 0; row < height; row++) {
            const int step = std::clamp(filled - (height - 1 - row) * kSteps, 0, kSteps);
            rows[row] += glyph(kRising.at(step), kRisingAscii.at(step));
        }
    }
    Lines lines;
    for (const std::string& row : rows) lines.emplace_back(row, style);
    return lines;
}

Line bar(double ratio, int width, Style style) {
    std::string text;
    for (long cells = std::lround(std::clamp(ratio, 0.0, 1.0) * width); cells > 0; cells--) text += glyph("━", "|");
    return Line(text, style);
}

}  // namespace heaptap::top
