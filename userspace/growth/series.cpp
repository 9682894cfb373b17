#include "growth/series.h"

#include <algorithm>

namespace heaptap {

void append(Series& series, Reading reading, std::size_t capacity) {
    std::erase_if(series, [&](const Reading& old) { return reading.seconds - old.seconds > kMaxSecondsOfSeries; });
    series.push_back(reading);
    if (series.size() <= capacity) return;
    const auto gap_without = [](Series::iterator each) { return each[1].seconds - each[-1].seconds; };
    auto crowded = series.begin() + 1;
    for (auto each = crowded; each + 1 != series.end(); ++each) {
        if (gap_without(each) < gap_without(crowded)) crowded = each;
    }
    series.erase(crowded);
}

double range_of(const Series& series) {
    if (series.empty()) return 0;
    const auto [lowest, highest] = std::ranges::minmax(series, {}, &Reading::bytes);
    return highest.bytes - lowest.bytes;
}

}  // namespace heaptap
