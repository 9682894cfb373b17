#include "heap/census/heap_search.h"

#include "heap/runtimes/runtime.h"

namespace heaptap::census {

bool add_new_heaps(MemoryReader& memory, Layouts& layouts) {
    constexpr std::size_t kMaxHeaps = 32;
    const std::size_t count_before = layouts.size();
    for (auto& found : find_all_heaps(memory)) {
        const bool is_known = std::ranges::any_of(layouts, [&](const auto& known) {
            return known->name() == found->name() && known->identity() == found->identity();
        });
        if (!is_known && layouts.size() < kMaxHeaps) layouts.push_back(std::move(found));
    }
    return layouts.size() > count_before;
}

bool HeapSearch::is_due(const AddressSpace& space, std::size_t modules) {
    constexpr std::uint64_t kMinGrowthBytes = 256 << 10;
    constexpr int kMaxLooksToWait = 32;
    std::uint64_t unexplained = 0;
    for (const Region& region : space.regions) {
        if (region.kind == MemoryKind::Mapping || region.is_runtimes_by_default) unexplained += region.resident_bytes;
    }
    if (std::exchange(modules_, modules) != modules) looks_to_wait_ = 1;
    least_unexplained_bytes_ = std::min(least_unexplained_bytes_.value_or(unexplained), unexplained);
    if (++looks_waited_ < looks_to_wait_ || unexplained < *least_unexplained_bytes_ + kMinGrowthBytes) return false;
    least_unexplained_bytes_ = unexplained;
    looks_waited_ = 0;
    looks_to_wait_ = std::min(2 * looks_to_wait_, kMaxLooksToWait);
    return true;
}

}  // namespace heaptap::census
