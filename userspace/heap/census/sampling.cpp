#include "heap/census/sampling.h"

#include <bit>

namespace heaptap::census {
namespace {

using Intervals = std::map<std::uint64_t, std::uint32_t>;

constexpr std::uint64_t kMaxInterval = 1 << 24;

std::uint64_t blocks_taken(const ClassCounts& counts, const Intervals& intervals) {
    std::uint64_t sum = 0;
    for (const auto& [size, count] : counts) sum += count / intervals.at(size);
    return sum;
}

// Takes a block for every `spacing` bytes, but `least` blocks of each class. So a small class, which is where a young
// leak usually is, is counted exactly.
Intervals intervals_for(const ClassCounts& counts, std::uint64_t spacing, std::uint64_t least) {
    Intervals intervals;
    for (const auto& [size, count] : counts)
        intervals[size] =
            std::bit_floor(std::clamp<std::uint64_t>(std::min(spacing / size, count / least), 1, kMaxInterval));
    return intervals;
}

}  // namespace

void Sampling::plan(const ClassCounts& counts, std::uint64_t max_blocks) {
    constexpr std::uint64_t kMaxSpacing = std::uint64_t{1} << 40U;
    // Half of the sample goes to the largest classes by their bytes, and the rest is shared out evenly.
    std::uint64_t least = max_blocks / 4;
    const auto taken_at_least = [&] { return blocks_taken(counts, intervals_for(counts, kMaxSpacing, least)); };
    while (least > 1 && taken_at_least() > max_blocks / 2) least /= 2;
    std::uint64_t spacing = 16;
    while (spacing < kMaxSpacing && blocks_taken(counts, intervals_for(counts, spacing, least)) > max_blocks * 3 / 4)
        spacing *= 2;

    const Intervals fresh = intervals_for(counts, spacing, least);
    Intervals kept = fresh;
    for (auto& [size, interval] : kept) {
        const auto present = intervals_.find(size);
        if (present != intervals_.end() && present->second <= 4 * interval) interval = present->second;
    }
    intervals_ = blocks_taken(counts, kept) <= max_blocks ? kept : fresh;
}

}  // namespace heaptap::census
